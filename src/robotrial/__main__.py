"""`python -m robotrial`."""

from robotrial.cli import main

raise SystemExit(main())
