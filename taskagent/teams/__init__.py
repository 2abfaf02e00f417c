from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the loop finds this module by name, so nothing else would check it
    from taskagent.tasks.teamwork import Teamwork
    from taskagent.teams import teamwork

    _: Teamwork = teamwork
