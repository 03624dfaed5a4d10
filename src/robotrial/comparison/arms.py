"""The four arms of a diagnosis: the policy as it is, and with either level or both replaced by an oracle."""

AS_IS = "as_is"
HIGH_ORACLE = "high_oracle"
LOW_ORACLE = "low_oracle"
BOTH_ORACLES = "both_oracles"

TITLES = {
    AS_IS: "As is",
    HIGH_ORACLE: "High level replaced",
    LOW_ORACLE: "Low level replaced",
    BOTH_ORACLES: "Both replaced",
}
"""Each arm's title for a reader, in the order in which the arms are shown."""
