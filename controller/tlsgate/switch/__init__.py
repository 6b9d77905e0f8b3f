"""The P4 switch, as seen over P4Runtime."""

import os

# gRPC reads this as it is imported. Its errors reach the user as one line each without it.
os.environ.setdefault("GRPC_VERBOSITY", "INFO" if os.environ.get("TLSGATE_DEBUG") else "NONE")
