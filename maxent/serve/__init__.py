"""A model over HTTP."""

from maxent._util.extras import require

require("fastapi", "serve")
require("uvicorn", "serve")

from maxent.serve.app import LOCAL_HOSTS, create_app  # noqa: E402

__all__ = ["LOCAL_HOSTS", "create_app"]
