"""The three kinds of file that hold a saved episode, and the limits on their sizes.

The name of a kind is also that of its column in a manifest.
"""

XML = "model_xml_gz"
"""The MuJoCo model."""
STATE = "state_npz"
"""The flattened start state, and the snapshot if there is one."""
META = "ep_meta"
"""robosuite's description of the scene."""
KINDS = (XML, STATE, META)

FORMAT_VERSION = 1
"""The version of the state files and manifests that robotrial writes."""
LIMITS_MB = {XML: 64, STATE: 512, META: 16}
"""The largest file of each kind, both on disk and unpacked."""
BYTES_PER_MB = 2**20


def check_size(size: int, kind: str) -> None:
    """Raise `ValueError` if `size` bytes are too many for a file of this `kind`."""
    if size > LIMITS_MB[kind] * BYTES_PER_MB:
        raise ValueError(f"it is over the limit of {LIMITS_MB[kind]} MB")
