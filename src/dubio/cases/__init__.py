"""From a case's files to one resolved case, with its axes, kind, orientation and numbering settled."""
