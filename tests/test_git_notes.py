"""A merge of notes that stops at a conflict."""

from support.git_work import repository, sh, work

__all__ = ["repository"]


def test_a_merge_of_notes_can_be_finished_by_the_user(repository):
    sh(repository, "git notes add -m ours; git notes --ref other add -m theirs")
    (result,) = work(repository, "git notes merge other")
    assert "did not land" not in result
    sh(repository, "echo both | tee .git/NOTES_MERGE_WORKTREE/*; git notes merge --commit")
    assert sh(repository, "git notes show") == "both\n"


def test_a_merge_of_notes_cannot_be_aimed_at_a_branch(repository):
    (result,) = work(repository, "echo 'ref: refs/heads/main' > .git/NOTES_MERGE_REF", code=None)
    assert "did not land" in result
