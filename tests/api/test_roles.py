"""Every route against every role. A new route fails here until it has a line in LEAST_ROLE."""

import re

import pytest

from api.app import ROUTES

ROLES = "anyone", "kiosk", "operator", "admin"
LEAST_ROLE = {
    "anyone": """
        GET /health, GET /keys, GET /sign-in, POST /sign-in, GET /openapi.json
        GET /, GET /console, GET /kiosk, GET /docs, GET /report, GET /pages/{}
    """,
    "kiosk": """
        POST /capture, GET /capture, DELETE /capture, GET /events, GET /captures/{}, GET /tokens/me
    """,
    "operator": """
        GET /box, GET /metrics, GET /preview, GET /models, GET /reports, GET /reports/{}
        GET /captures, GET /captures/counts, PATCH /captures/{}, GET /captures/{}/changes
        GET /captures/{}/file, GET /captures/{}/channels/{}.png, GET /captures/{}/speckle.png
        GET /captures/{}/heatmap.png, GET /captures/{}/spectrum, GET /captures/{}/channels.jpg
        POST /subjects, GET /subjects, GET /subjects/{}, PATCH /subjects/{}
        GET /subjects/{}/changes, GET /subjects.csv, POST /subjects.csv
        POST /pais, GET /pais, GET /pais/{}, PATCH /pais/{}, GET /pais/{}/changes
        GET /pais.csv, POST /pais.csv, GET /species, POST /species
        POST /sessions, GET /sessions, GET /sessions/{}
        POST /sessions/{}/skip, POST /sessions/{}/retake, POST /sessions/{}/end
        POST /replays, GET /replays, GET /replays/{}, GET /jobs, GET /jobs/{}, DELETE /jobs/{}
        POST /exports, GET /exports, GET /exports/{}, GET /exports/{}/archive
        GET /simulator/state, GET /simulator/choices, PUT /simulator/presentation
        PUT /simulator/presentation/ridges, PUT /simulator/recording, PUT /simulator/scenario
        POST /simulator/faults, DELETE /simulator/faults, DELETE /tokens/{}/lockout
        GET /calibration, POST /calibration/check, GET /models/{}/comparison
        GET /captures/{}/print.png, GET /captures/{}/print.iso, POST /exports/preview
        PATCH /sessions/{}, POST /sessions/{}/unskip
    """,
    "admin": """
        GET /subjects/{}/erasure, DELETE /subjects/{}, GET /erasures
        POST /tokens, GET /tokens, DELETE /tokens/{}, DELETE /exports/{}, POST /imports
        POST /models, PUT /models/{}, POST /models/{}/rescore, POST /models/{}/threshold
        DELETE /models/{}, GET /captures/{}/erasure, DELETE /captures/{}, GET /imports/folders
        POST /calibration
    """,
}
TABLE = {
    route: role for role, text in LEAST_ROLE.items() for route in re.findall(r"\w+ /[^\s,]*", text)
}


def test_the_table_has_every_route(served):
    paths = served.anyone.get("/openapi.json").json()["paths"]
    found = [(method.upper(), path) for path in paths for method in paths[path]]
    # The routers also know what the document leaves out.
    found += [(m, r.path) for module in ROUTES for r in module.router.routes for m in r.methods]
    routes = {re.sub(r"{\w+}", "{}", f"{method} {path}") for method, path in found}
    assert routes | {"GET /openapi.json"} == TABLE.keys()


def test_the_document_names_each_route_s_role_body_and_answer(served):
    document = served.anyone.get("/openapi.json").json()
    names = []
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = re.sub(r"{\w+}", "{}", f"{method.upper()} {path}")
            (needs,) = operation.get("security", [{"HTTPBearer": ["anyone"]}])
            assert needs["HTTPBearer"] == [TABLE[route]], route
            assert "\n\n" in operation["description"], f"{route} needs a docstring"
            status, answer = next(iter(operation["responses"].items()))
            assert "content" in answer or status in ("202", "204"), route
            names.append(operation["operationId"])
    # Either would make two things of one name in a generated client.
    assert len(set(names)) == len(names)
    assert [name for name in document["components"]["schemas"] if "__" in name] == []


def let_in(client, route):
    """The status, with a body that no route accepts and an id that nothing has."""
    method, path = route.replace("{}", "x").split()
    with client.stream(method, path, json=[] if method != "GET" else None) as answer:
        return answer.status_code if answer.status_code in (401, 403, 500) else True


@pytest.mark.parametrize("role", ROLES)
def test_a_role_reaches_its_routes_and_no_others(served, role):
    refused = 401 if role == "anyone" else 403
    assert {route: let_in(getattr(served, role), route) for route in TABLE} == {
        route: ROLES.index(role) >= ROLES.index(least) or refused for route, least in TABLE.items()
    }


def test_a_revoked_token_is_no_token(served):
    client = served.new_client("admin")
    served.admin.delete(f"/tokens/{client.get('/tokens/me').json()['id']}").raise_for_status()
    assert {let_in(client, route) for route, least in TABLE.items() if least != "anyone"} == {401}
