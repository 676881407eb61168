"""OAuth for one server, through the SDK's client. Only `begin` involves a person; a need never does."""

import re
from collections.abc import Awaitable, Callable

import httpx2
from mcp.client import oauth

from capability._host import Host
from capability._model import limits
from capability._model.errors import SIGN_IN_REQUIRED, CapabilityError
from capability._model.text import Secrets, clip
from capability._providers.mcp.account import Account
from capability._providers.mcp.config import Config

_PLAIN_SCOPE = re.compile(r"[\w:./-]{1,100}")
_SCOPES_SHOWN = 10


class SignIn:
    """`auth` sends the token to this server alone, and renews it under a lock that all processes share."""

    def __init__(self, host: Host, config: Config, *secrets: Secrets) -> None:
        assert config.url
        self._host, self._config, self._account = host, config, Account(host, config)
        self._store = _Store(self._account, (host.secrets, *secrets))
        self._store.hide(config.oauth.client_secret)
        app = oauth.OAuthApp(
            "Capability",
            store=self._store,
            server_settings={config.url: _settings(config)},
            http_client_factory=lambda: httpx2.AsyncClient(trust_env=config.is_remote),
        )
        self.auth = app.auth(config.url, user_id="owner")

    async def begin(self, scopes: tuple[str, ...], show: Callable[[str], Awaitable[None]] | None) -> tuple[str, ...]:
        """Have the person sign in, in the browser or at an address given to `show`. Returns the granted scopes."""
        asked = {"error": "insufficient_scope", "scope": " ".join(scopes)}
        more = oauth.Challenge(server_url=self.auth.server_url, params=asked) if scopes else None
        try:
            await oauth.authorize_in_browser(self.auth, more, open_url=show)
            self._account.begin()
            return (await self.auth.status()).scopes
        except oauth.PreRegistrationRequiredError as error:
            cause = f"{error.issuer} does not let clients register themselves."
            remedy = f"Register one there, and give {self._config.id} `oauth: {{issuer, clientId, redirectUri}}`."
            raise CapabilityError("SIGN_IN_FAILED", cause, remedy) from None
        except oauth.OAuthError as error:
            cause = f"Signing in to {self._config.id} failed: {self._words(error)}."
            raise CapabilityError("SIGN_IN_FAILED", cause) from None

    async def end(self) -> bool:
        """Forget the tokens. Returns whether their issuer revoked them too."""
        try:
            return await self.auth.delete_tokens(revoke=not (self._host.settings.offline and self._config.is_remote))
        except oauth.OAuthError:
            return False
        finally:
            self._account.erase()

    def explain(self, error: oauth.OAuthError) -> CapabilityError:
        """The error of a request that the server never accepted, for want of a token."""
        id, details = self._config.id, {"refused": True}
        if isinstance(error, oauth.OAuthUnavailableError):
            cause = f"The sign-in to the MCP server {id} could not be renewed just now: {self._words(error)}."
            return CapabilityError("EXECUTION_FAILED", cause, "It is kept, so try again later.", details)
        challenge = error.challenge if isinstance(error, oauth.AuthorizationRequiredError) else None
        wanted = challenge.scopes if challenge and challenge.insufficient_scope else ()
        command = self._account.command([*filter(_PLAIN_SCOPE.fullmatch, wanted)][:_SCOPES_SHOWN])
        remedy = f"Ask the person to run `{command}` in a terminal."
        if self._account.mark():
            cause = f"The MCP server {id} needs a new sign-in: {self._words(error)}."
        else:
            cause = f"The MCP server {id} needs a sign-in."
            if not (challenge and challenge.resource_metadata_url):
                remedy += " If its HTTP 401 asks for a fixed key, check its `bearerToken` or `headers`."
        return CapabilityError(SIGN_IN_REQUIRED, cause, remedy, details)

    def _words(self, error: oauth.OAuthError) -> str:
        return clip(self._host.secrets.scrub(str(error)), limits.ERROR_CHARS // 4).rstrip(".")


def _settings(config: Config) -> oauth.ServerSettings:
    given, client = config.oauth, None
    if given.client_id and given.issuer:
        client = oauth.RegisteredClient(
            issuer=given.issuer, client_id=given.client_id, client_secret=given.client_secret
        )
    try:
        return oauth.ServerSettings(
            client=client,
            issuer=given.issuer,
            scopes=given.scopes,
            redirect_uri=given.redirect_uri,
            allow_fixed_redirect_uri=bool(given.redirect_uri),  # the entry then names the one issuer
        )
    except ValueError as error:
        raise CapabilityError("INVALID_CONFIG", f"The field 'oauth' of {config.id} is wrong: {error}.") from None


class _Store:
    """The SDK's private file, made only by a sign-in. Every token that passes is known as a secret from then on."""

    def __init__(self, account: Account, secrets: tuple[Secrets, ...]) -> None:
        self._folder, self._secrets = account.folder, secrets
        self._file = oauth.FileOAuthStore(account.folder, encryption_key=None)

    async def get(self, key: oauth.StoreKey, /) -> str | None:
        value = await self._file.get(key) if self._folder.exists() else None
        self._note(key, value)
        return value

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        self._note(key, value)
        return await self._file.compare_and_set(key, expected, value, ttl)

    def hide(self, *values: object) -> None:
        for secrets in self._secrets:
            secrets.add(*(value for value in values if isinstance(value, str)))

    def _note(self, key: oauth.StoreKey, value: str | None) -> None:
        if value and key.kind == "tokens" and (tokens := oauth.StoredTokens.model_validate_json(value).tokens):
            client_secret = tokens.client and tokens.client.client_secret
            self.hide(tokens.access_token, tokens.refresh_token, tokens.extra.get("id_token"), client_secret)
