"""The shipped profiles, and the settings of Hydra for sweeps."""
