"""Each tool, declared once: a model of its arguments, and what a call does."""

from fleet.serve.mcp.tools import desktop, group_run, groups, limbs, plan, shell
from fleet.serve.mcp.tools.base import Tool

_LISTED: tuple[type[Tool], ...] = (
    limbs.Hosts,
    limbs.Limbs,
    limbs.Open,
    limbs.Close,
    limbs.Reconnect,
    limbs.Status,
    limbs.Signals,
    limbs.Control,
    desktop.Screen,
    desktop.Click,
    desktop.Type,
    desktop.Key,
    desktop.Wait,
    desktop.Clipboard,
    desktop.Ui,
    shell.Run,
    shell.TermSend,
    shell.TermRead,
    shell.Files,
    groups.GroupOpen,
    groups.GroupList,
    groups.GroupGrow,
    groups.GroupShrink,
    groups.GroupClose,
    group_run.GroupRun,
    plan.Plan,
)

TOOLS = {tool.tool: tool for tool in _LISTED}
