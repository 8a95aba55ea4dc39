"""The public keys that the station's answers are signed with."""

from fastapi import APIRouter

from api.access import TheService
from api.views import View

router = APIRouter(tags=["capture"])


class PublicKey(View):
    kid: str
    kty: str
    crv: str
    x: str
    y: str
    use: str
    alg: str


class PublicKeys(View):
    keys: list[PublicKey]


@router.get("/keys")
def list_keys(service: TheService) -> PublicKeys:
    """The JWK set that verifies an answer's `signed`: the key in use, and the one before it."""
    return PublicKeys.model_validate({"keys": service.signer.public_keys()})
