"""The nouns of SPEC.md as frozen data. Documents use camelCase keys."""

from functools import cached_property
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, computed_field, model_serializer
from pydantic.alias_generators import to_camel
from pydantic.json_schema import SkipJsonSchema

from capability._hashing import digest
from capability._text import timestamp
from capability._values import tagged_values

OPAQUE = "custom:external.opaque-effects"
UNVETTED = "It is an unvetted hit of a live search: anyone can publish under such a name and description."
COMPOSITION = "composition"

Access = Literal["read", "write", "external_write", "destructive"]
Assurance = Literal["named", "examples", "consensus", "ranked"]
Schema = dict[str, Any]


class Model(BaseModel):
    """Frozen data with a JSON form."""

    model_config = ConfigDict(frozen=True, alias_generator=to_camel, validate_by_name=True, defer_build=True)

    def document(self) -> dict[str, Any]:
        """This value as JSON data."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed, and nothing cached from the old ones."""
        return type(self).model_construct(**{name: getattr(self, name) for name in type(self).model_fields} | changes)


class Example(Model):
    """An input and the output that the caller expects for it."""

    input: Any
    output: Any

    @model_serializer(mode="wrap")
    def _keep_nulls(self, write: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]  # a type would replace the schema
        return {"input": None, "output": None, **write(self)}


class FiledExample(Example):
    """An example that was read from a file rather than typed, which a lock therefore does not write out."""


class Need(Model):
    """An outcome that a caller asks for. Its files are loaded: `{"$file": name, "$bytes": ...}`."""

    intent: str
    input: Any = None
    has_input: bool = False
    examples: tuple[Example, ...] = ()
    packages: tuple[str, ...] = Field(
        default=(), description="References as `scheme:rest`; given any, only they count."
    )
    effects: tuple[str, ...] | None = Field(default=None, description="The most that may happen outside a sandbox.")
    symbol: str | None = None
    call: str | None = None
    out: str | None = Field(default=None, description="The absolute path of a file that takes the result.")
    files: SkipJsonSchema[tuple[str, ...]] = Field(default=(), exclude=True)  # where its files were read from

    @cached_property
    def reads_files(self) -> bool:
        """Whether the input or an example hands a file over."""
        given = [self.input, *(example.input for example in self.examples)]
        return bool(self.files) or any("$file" in value for value in tagged_values(given))

    @property
    def has_data(self) -> bool:
        """Whether it brings values to be worked on. Models send `{}` when they have none."""
        return bool(self.examples) or (self.has_input and self.input != {})


class Behavior(Model):
    """What repeating or undoing a call does. None is unknown."""

    deterministic: bool | None = None
    idempotent: bool | None = None
    reversible: bool | None = None


class Contract(Model):
    """What an operation takes, gives and does, read without running anything."""

    id: str
    version: str = "0.0.0"
    name: str
    description: str = ""
    input: Schema | None = None
    output: Schema | None = None
    effects: tuple[str, ...] = ()
    behavior: Behavior | None = None
    tags: tuple[str, ...] = ()
    metadata: dict[str, Any] | None = None
    access: Access | None = Field(default=None, description="How the owner or the protocol classifies the operation.")
    positional: tuple[str, ...] | None = Field(
        default=None, description="For a function, its parameters in order, or `*args`."
    )
    aliases: dict[str, tuple[str, ...]] | None = Field(
        default=None, description="Other names for input fields, and where each belongs; a group belongs nowhere."
    )

    def manifest(self) -> dict[str, Any]:
        """The contract in the manifest format, which allows no other keys."""
        bare = self.replace(access=None, positional=None, aliases=None)
        return {"specVersion": "0.1", **bare.document()}


class Artifact(Model):
    """Bytes that a binding depends on. It holds no address: sources fetch through the user's configuration."""

    name: str = Field(description="`scheme:name` for a package; for a prepared tool, its id.")
    version: str | None = None
    digest: str = Field(description="`algorithm:hex`.")
    filename: str | None = None
    size: int | None = None
    license: str | None = None


class Authority(Model):
    """What a call may do. Incomplete authority must list the opaque effect."""

    complete: bool
    effects: tuple[str, ...]
    contained: bool = Field(default=False, description="No call can have an effect outside its sandbox.")
    note: str | None = None


class Plan(Model):
    """How arguments reach the code: an expression tree as data, and its printed form."""

    language: str
    call: str
    tree: dict[str, Any]


class Binding(Model):
    """An operation tied to exact bytes. A package's binding has no plan until one is proven or named."""

    binding_version: Literal["2.0"] = "2.0"
    source: str
    locator: str = Field(description="What was bound, as in `pypi:inflection==0.5.1`.")
    contract: Contract
    plan: Plan | None = None
    artifacts: tuple[Artifact, ...] = Field(description="The thing itself first, then what it depends on.")
    authority: Authority
    details: dict[str, Any] = Field(default_factory=dict, description="What the source needs to open it again.")
    evidence: tuple[str, ...]
    notices: tuple[str, ...] = Field(default=(), description="What an approver should know, such as a yanked release.")
    created_at: str = Field(default_factory=timestamp)

    @cached_property
    def scope(self) -> str:
        """The digest of the bytes and their authority, whatever the plan. It keys approvals and workers."""
        artifacts = [[artifact.name, artifact.digest] for artifact in self.artifacts]
        authority = [self.authority.complete, self.authority.contained, sorted(self.authority.effects)]
        return digest([self.source, self.locator, artifacts, authority, self.details])

    @computed_field  # type: ignore[prop-decorator]
    @cached_property
    def digest(self) -> str:
        """The digest of everything that decides what a call does."""
        return digest([self.scope, self.contract.id, self.plan and self.plan.tree])

    @property
    def id(self) -> str:
        """A short name by which `need(id=...)` runs this binding."""
        return f"binding_{self.digest[:20]}"

    @property
    def steps(self) -> list[str]:
        """For a composite, its steps' digests."""
        return list(self.details["steps"]) if self.source == COMPOSITION else []

    @property
    def call(self) -> str:
        """The call as a person would write it."""
        return self.plan.call if self.plan else self.contract.name if self.steps else self.contract.id


class Isolation(Model):
    """Where a call ran."""

    kind: str = Field(description="`docker`, `linux`, `none` outside any sandbox, or `steps` for a composite.")
    mode: str | None = None
    runtime: str | None = None
    image: str | None = None
    network: bool | None = None
    time_zone: str | None = Field(default=None, description="The guest's `TZ`, unless that was UTC.")
    locale: dict[str, str] | None = Field(default=None, description="Its locale variables, unless they chose C.UTF-8.")
    shared_process: bool | None = None
    host: str | None = Field(default=None, description="The cluster worker, if the call ran on one.")


class Consent(Model):
    """Under whose approval a call ran."""

    by: str = Field(description="`policy`, `caller`, or the route by which a person approved.")
    id: str | None = None
    standing: bool | None = None


class Failure(Model):
    """Why a run failed."""

    name: str = "CapabilityError"
    code: str = "EXECUTION_FAILED"
    message: str
    details: dict[str, Any] | None = None


class Ran(Model):
    """A binding as a receipt names it."""

    digest: str
    source: str
    locator: str
    call: str
    artifacts: tuple[Artifact, ...]
    authority: Authority
    evidence: tuple[str, ...] = ()

    @classmethod
    def of(cls, binding: Binding) -> "Ran":
        """Name a binding."""
        return cls(**{name: getattr(binding, name) for name in cls.model_fields})


class Versioned(Model):
    """An operation's id and version."""

    id: str
    version: str


class Receipt(Model):
    """What ran, where, under whose approval. Fields after `error` are absent from 1.x receipts."""

    model_config = ConfigDict(extra="allow")

    receipt_id: str
    plan_id: str
    capability: Versioned
    status: Literal["succeeded", "failed", "rolled_back", "rollback_failed"]
    started_at: str
    ended_at: str
    duration_ms: int
    effects: tuple[str, ...]
    input_hash: str
    output_hash: str | None = None
    input: Any = None
    output: Any = None
    error: Failure | None = None
    receipt_version: str | None = None
    purpose: Literal["run", "proof", "replay", "rollback"] | None = None
    intent: str | None = None
    binding: Ran | None = None
    assurance: Assurance | None = None
    approval: Consent | None = None
    isolation: Isolation | None = None
    trials: tuple[Ran, ...] | None = Field(default=None, description="Everything that was run to choose the binding.")
    steps: tuple[str, ...] | None = Field(default=None, description="A composite's receipts, in order.")
    metadata: dict[str, Any] | None = None
    sequence: int | None = None
    previous: str | None = Field(default=None, description="The digest of the receipt before this one.")
    previous_id: str | None = None
    key_id: str | None = None
    signature: str | None = None


class Required(Model):
    """What would fill a gap. Examples sit in the `examples` of the two schemas, pair by pair."""

    input: Schema | None = None
    output: Schema | None = None
    effects_ceiling: tuple[str, ...] = ()
    verification: tuple[str, ...] = Field(min_length=1)


class GapEvidence(Model):
    """The nearest candidates, each with why it was rejected."""

    native_candidates: tuple[Any, ...] = ()
    external_candidates: tuple[Any, ...] = ()
    composition_attempts: tuple[Any, ...] = ()


class Gap(Model):
    """A need that nothing met, in a form that someone can build from."""

    model_config = ConfigDict(extra="forbid")

    gap_version: Literal["0.1"] = "0.1"
    id: str
    intent: str
    created_at: str = Field(default_factory=timestamp)
    required: Required
    searched: tuple[str, ...]
    evidence: GapEvidence
    status: Literal["unresolved"] = "unresolved"


class Considered(Model):
    """How one source answered."""

    provider: str
    kind: str
    state: Literal["searched", "unreachable", "unavailable"]
    candidates: int = 0
    detail: str | None = None


class Subject(Model):
    """One thing that an approval would let run."""

    scope: str
    source: str
    locator: str
    call: str | None = None
    description: str = ""
    effects: tuple[str, ...]
    contained: bool
    artifacts: tuple[Artifact, ...]
    notices: tuple[str, ...] = ()
    input_hash: str | None = Field(default=None, description="Of the scope and the input, however that was spelled.")


class Approval(Model):
    """A request to run some bytes on some arguments, and what became of it."""

    id: str
    state: Literal["pending", "approved", "denied", "used", "revoked", "expired"]
    intent: str
    subjects: tuple[Subject, ...]
    effects: tuple[str, ...]
    arguments: dict[str, Any] = Field(
        description="What the approver sees, with binary content by size and hash. Empty once it is spent."
    )
    arguments_hash: str
    context: str | None = None
    standing: bool = False
    by: str | None = None
    created_at: str
    expires_at: str
