"""The runs that a run takes weights from: `train.init_from` and `topic.base`."""

from flax_topicmt.ensemble.members import Member
from flax_topicmt.errors import InputError
from flax_topicmt.run import Run


def linked_run(run: Run, path: str) -> Run:
    """A run that `run` takes weights from, which mean nothing with other vocabularies."""
    try:
        other = Run.open(path)
    except InputError as error:
        raise InputError(
            f"{run.path} needs the run that was at {path}. If that has moved, give its new path."
        ) from error
    if (run.source.model, run.target.model) != (other.source.model, other.target.model):
        raise InputError(f"{path} is not the run that {run.path} was made from. Name that one.")
    return other


def kin(parent: Run, member: Member) -> Member:
    """The parent's member that `member` starts from."""
    same_way = [other for other in parent.trained_members() if other.direction == member.direction]
    if not same_way:
        raise InputError(
            f"{parent.path} has no member of direction {member.direction} to start from. "
            "Leave it out of ensemble.directions."
        )
    return same_way[member.seed % len(same_way)]
