"""Every bound on size, count and time, with its unit in its name. docs/limits.md lists them."""

import os

KIB = 1024
MIB = 1024 * KIB

# What a caller sends and gets back
INTENT_CHARS = 4_000
EXAMPLES = 100
INPUT_BYTES = 64 * MIB
FILE_BYTES = 64 * MIB  # where a file's content has to be a value
STREAMED_BYTES = 4096 * MIB
WRITTEN_FILES = 10_000
KEPT_RESULTS = 1_000
KEPT_BYTES = 4096 * MIB
OUTPUT_BYTES = 96 * MIB
NESTING_LEVELS = 100
INTEGER_DIGITS = 200_000
ERROR_CHARS = 2_000
CALL_CHARS = 10_000

# One sandboxed call
CALL_SECONDS = 30
MEMORY_BYTES = 1024 * MIB
SCRATCH_BYTES = 256 * MIB
PROCESSES = 64
OPEN_FILES = 256
HOST_CONNECTIONS = 100  # open at once; a Python guest has two files open for each
HOSTS_CONTACTED = 200
WORKER_START_SECONDS = 60
WORKERS_PER_BINDING = max(8, (os.cpu_count() or 1) + 1)
IDLE_WORKERS = WORKERS_PER_BINDING
IDLE_WORKERS_BYTES = 1024 * MIB  # together; those of the binding that was used last stay even so
IDLE_WORKER_SECONDS = 300

# Scripts
SCRIPT_BYTES = 256 * KIB
SCRIPT_HEADER_ITEMS = 100
SCRIPT_SECONDS = 1_800
SCRIPT_MEMORY_BYTES = 16 * 1024 * MIB
STDOUT_CHARS = 4_000
SCRIPT_CALLS = 10_000  # of tools, in one run with all the scripts within it
SCRIPT_RESULTS_BYTES = 256 * MIB  # of those calls together
SCRIPT_CALLS_AT_ONCE = 4
SCRIPT_NESTING_LEVELS = 4

# Finding and proving
SHORTLIST_PACKAGES = 5
OFFERED_CANDIDATES = 5
SEARCH_SECONDS = 40  # of trying plans, by the wall clock; downloads don't count
COMPOSITION_STEPS = 8

# Packages and repositories
SHORTLIST_CLOSURE_BYTES = 120 * MIB
CLOSURE_BYTES = 1024 * MIB
UNPACKED_BYTES = 4096 * MIB
ARCHIVE_FILES = 200_000
SOURCE_FILE_BYTES = 2 * MIB
REPOSITORY_FILES = 5_000
FETCH_SECONDS = 300

# Documents that are read whole: configuration, API descriptions, indexes, locks, skills
DOCUMENT_BYTES = 64 * MIB
FEDERATED_INDEXES = 32
FOLDER_DEPTH = 8
FOLDER_FILES = 50_000

# Providers and services
PROVIDER_TOOLS = 200_000
PROVIDER_REQUESTS = 1_000
COMMAND_OUTPUT_BYTES = 8 * MIB
PROVIDER_START_SECONDS = 30
LATE_PROVIDER_SECONDS = 5  # the further wait for other providers, once one has the tool that a need names
PROVIDER_CALL_SECONDS = 60
HTTP_SECONDS = 30
HTTP_RETRIES = 2
HTTP_RETRY_WAIT_SECONDS = 30
HTTP_REDIRECTS = 5
HTTP_REPLY_BYTES = 64 * MIB
MCP_RESULT_CHARS = 20_000
MCP_MEDIA_BYTES = 6 * MIB
MCP_QUESTION_CHARS = 20_000
MCP_KEPT_CHARS = 256 * MIB
MCP_KEPT_PARTS = 1_000
MCP_CONCURRENT_CALLS = 256
MCP_STOP_SECONDS = 3
CLUSTER_SECONDS = 30

# Approvals
APPROVAL_SECONDS = 3_600
STANDING_APPROVAL_SECONDS = 30 * 86_400
SPENT_SECONDS = 30 * 86_400  # how long a closed approval, a keyed result and a harmless cut-off call are kept
