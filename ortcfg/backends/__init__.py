"""The back ends, which apply a plan to a runtime and decide nothing."""
