"""From failed trials back to data: capturing their states, and the oracle's demonstrations from there."""

from robotrial import extras

extras.require("blocks")
