"""The Windows back end: UI Automation, through a script sent to Windows PowerShell."""
