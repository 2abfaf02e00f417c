"""Compiles the runs that are pending, a batch at a time. The caller sees to it that only one compiler works."""

import logging
from collections.abc import Collection, Sequence

from django.db import InterfaceError, OperationalError
from django.db.models import F, QuerySet

from memory import batches, corpus, drafts, routines, succession
from memory.compiler import compile_skills
from memory.corpus import Entry
from memory.models import Run

# By failed attempts. Batches narrow until the run that breaks the compiler, or kills its process, is alone.
BATCH_SIZES = (200, 25, 4, 1, 1)
BATCH_SIZE_IN_CHARACTERS = corpus.WINDOW_SIZE // 2
logger = logging.getLogger(__name__)


def compile_next(pending: QuerySet[Run], excluded_types: Collection[str]) -> bool:
    """Takes the oldest of these runs, and says whether there were any."""
    pending = pending.order_by("id")
    attempts = pending.values_list("attempts", flat=True).first()
    if attempts is None:
        return False
    if attempts >= len(BATCH_SIZES):
        _skip(corpus.entries(pending[:1]))
        return True
    fresh = corpus.within(BATCH_SIZE_IN_CHARACTERS, corpus.entries(pending[: BATCH_SIZES[attempts]]))
    _unchanged(fresh).update(attempts=F("attempts") + 1)
    try:
        _compile(fresh, excluded_types)
    except (InterfaceError, OperationalError):
        _unchanged(fresh).update(attempts=F("attempts") - 1)  # the database's trouble is no fault of theirs
        raise
    except Exception:
        logger.exception("Compiling failed for the runs %s", [entry.pk for entry in fresh])
        if len(fresh) == 1:
            _skip(fresh)
    return True


def _compile(fresh: Sequence[Entry], excluded_types: Collection[str]) -> None:
    batch = batches.gather(fresh, excluded_types)
    compiled = compile_skills(batch.seeds, batch.evidence) if batch.seeds else []
    _unlink(_unchanged(fresh).exclude(accepted=True, obstacle=""))
    succession.hand_on(batch, compiled)
    if batch.skills or compiled:
        routines.drop_uncalled()
    ids = {entry.pk for entry in fresh}
    drafts.nominate([run for run in batch.seeds if run.id in ids])
    _unchanged(fresh).update(is_pending=False, attempts=0)


def _skip(fresh: Sequence[Entry]) -> None:
    logger.error("The compiler cannot get past run %s, which is left out from now on.", fresh[0].pk)
    _unlink(_unchanged(fresh))
    _unchanged(fresh).update(is_pending=False, obstacle=Run.Obstacle.BROKEN)


def _unlink(runs: QuerySet[Run]) -> None:
    Run.skills.through.objects.filter(run__in=runs).delete()


def _unchanged(fresh: Sequence[Entry]) -> QuerySet[Run]:
    """One whose verdict changes while it is being compiled stays pending."""
    return Run.objects.filter(pk__in=[one.pk for one in fresh], recorded_at__in={one.recorded_at for one in fresh})
