"""Links that open the map, signed in."""

from skysweep.core.process import LOOPBACK
from skysweep.core.settings import Settings


def local_url(settings: Settings) -> str:
    return f"http://{LOOPBACK}:{settings.port}"


def shared_url(settings: Settings) -> str:
    """The address to give to other people: that on the network, if there is one."""
    web = settings.web
    if web.url:
        return web.url
    return f"https://{web.address or settings.sources.address}:{web.port}" if web.lan else local_url(settings)


def sign_in_link(settings: Settings, secret: str | None = None) -> str:
    """With no secret, the link is the first operator's, and works on this machine only."""
    if secret is None:
        return f"{local_url(settings)}/signin?token={settings.token and settings.token.get_secret_value()}"
    return f"{shared_url(settings)}/signin?token={secret}"
