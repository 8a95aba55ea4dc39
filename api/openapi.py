"""The OpenAPI document, from which clients are generated."""

from typing import Any, get_args

from fastapi import FastAPI, Response

from acquisition.storage.tokens import Role
from api.problems import MEDIA_TYPE, Problem

BYTES = "application/octet-stream"
BINARY = {"schema": {"type": "string", "format": "binary"}}


def takes(description: str) -> dict[str, Any]:
    """A route's `openapi_extra`, when its body is a file's bytes."""
    body = {"description": description, "required": True, "content": {BYTES: BINARY}}
    return {"requestBody": body}


def gives(media_type: str) -> type[Response]:
    """A route's `response_class`, when it returns a `Response` of that type."""
    return type("Content", (Response,), {"media_type": media_type})


class Documented(FastAPI):
    def openapi(self) -> dict[str, Any]:
        if self.openapi_schema:
            return self.openapi_schema
        document = super().openapi()
        document["components"]["schemas"]["Problem"] = Problem.model_json_schema()
        for methods in document["paths"].values():
            for operation in methods.values():
                _complete(operation)
        return document


def problems() -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        "4XX": {"description": "The request was refused.", "content": content},
        "5XX": {"description": "The station could not do it.", "content": content},
    }


def _complete(operation: dict[str, Any]) -> None:
    who = "This needs no token."
    for needs in operation.get("security", []):
        role = max(needs["HTTPBearer"], key=get_args(Role).index)  # a router's, or its route's
        needs["HTTPBearer"], who = [role], f"The least role that may call this is `{role}`."
    operation["description"] = f"{operation.get('description', '')}\n\n{who}".strip()
    for answer in operation["responses"].values():
        content = answer.get("content", {})
        if content and not any(kind.startswith("text/") or "json" in kind for kind in content):
            # Generators know no picture or archive, and would leave the answer out.
            answer["content"] = dict.fromkeys([*content, BYTES], BINARY)
