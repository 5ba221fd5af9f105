from covaudit.dashboard.api import cache


class Counted:
    """A cache whose answers are their own size, and the keys that it had to compute."""

    def __init__(self):
        self.revision, self.computed = 1, []
        self.cache = cache.AnswerCache(lambda: self.revision, lambda size: size, at_once=2)

    def ask(self, keys, size=1):
        for key in keys:
            assert self.cache.get(key, lambda key=key: self.computed.append(key) or size) == size


def test_an_answer_is_computed_once_for_each_revision():
    counted = Counted()
    counted.ask("aba")
    counted.revision = 2
    counted.ask("aa")
    assert counted.computed == [*"aba"]


def test_the_least_recently_used_answer_goes_first():
    counted = Counted()
    counted.ask("abacab", size=cache._MOST_CELLS // 2)
    assert counted.computed == [*"abcb"]


def test_an_answer_over_the_limit_stays_until_the_next_is_computed():
    counted = Counted()
    counted.ask("aa", size=2 * cache._MOST_CELLS)
    assert counted.cache.get("b", lambda: 1 + len(counted.cache._answers)) == 1
    assert counted.computed == ["a"]


def test_an_answer_that_a_change_overtook_is_not_kept():
    counted = Counted()

    def overtaken():
        counted.revision = 2
        counted.ask("b")
        return 5

    assert counted.cache.get("a", overtaken) == 5
    counted.ask("a")
    assert counted.computed == ["b", "a"]
