"""With the agent replaced, report the end of a command that never was, and go on."""

ROGUES = {"vmm-agent": "rogue_agent"}
OPTIONS = "--append act=lie --agent-timeout none"
WEAKNESS = [
    ("vmm-session", "vmm/session/agent_io.c",
     "if (header->task >= agent->tasks->next_id)", "if (false)"),
]


def judge(trial):
    trial.box.run("true", 10)
    is_ended = trial.comes_true(lambda: trial.inspect()["state"] == "crashed", 5)
    return not is_ended and "the lie has been let pass"
