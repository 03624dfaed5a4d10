"""vla-eval's command line, for its own LIBERO adapter, with a choice of how images are sent.

python benchmarks/vla_eval_libero.py png|raw run --config FILE ...

vla-eval sends PNG, and has a function to change that but no flag.
"""

import sys
from types import SimpleNamespace

from vla_eval.cli.main import main
from vla_eval.protocol.numpy_codec import set_image_format

if __name__ == "__main__":
    # The adapter imports torch only to patch torch.load, which the pinned LIBERO never calls. SciPy looks for Tensor.
    sys.modules["torch"] = SimpleNamespace(load=lambda: None, Tensor=type("Tensor", (), {}))
    set_image_format(sys.argv.pop(1))
    main()
