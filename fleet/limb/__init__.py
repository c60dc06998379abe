"""One machine: its lifecycle, lease, fence and policy. The only path to input.

A `Limb` holds the connections. A `Grip` is one caller's use of it, with that caller's lease and
looks. A `Turn` is one action's use of a grip, and all input leaves through `Turn.send`.
"""
