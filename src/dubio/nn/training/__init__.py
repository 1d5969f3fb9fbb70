"""The one trainer: `loop` runs a phase, `procedure` orders the phases, and `train` starts the processes."""
