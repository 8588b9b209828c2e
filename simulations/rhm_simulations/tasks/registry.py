"""Every task, by name."""

from rhm_simulations.tasks.base import Task
from rhm_simulations.tasks.classification import Classification
from rhm_simulations.tasks.tokens import LastToken, NextToken
from rhm_theory.support.inputs import one_of

CLASS, LAST_TOKEN, NEXT_TOKEN = Classification("class"), LastToken("token"), NextToken("next_token")
TASKS: dict[str, Task] = {task.name: task for task in (CLASS, LAST_TOKEN, NEXT_TOKEN)}


def task_named(name: object) -> Task:
    """No name means classification, as in a run that was stored without one."""
    if name is None:
        return CLASS
    return TASKS.get(str(name)) or TASKS[one_of("task", name, TASKS)]
