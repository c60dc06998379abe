"""Old names that actions written for release 0.1 use. Nothing in fleet uses them."""

from __future__ import annotations

from operator import attrgetter

from fleet.limb.context import ActionContext

Turn = ActionContext


def _set_in_doubt(context: ActionContext, in_doubt: bool) -> None:
    context.delivery.advance("write" if in_doubt else "confirm")


for name, attribute in {
    "grip": property(attrgetter("handle")),
    "occasion": property(attrgetter("step")),
    "unhurried": ActionContext.deadline_paused,
    "in_doubt": vars(Turn)["in_doubt"].setter(_set_in_doubt),
    "verified": vars(Turn)["verified"].setter(ActionContext.mark_verified),
}.items():
    setattr(Turn, name, attribute)
