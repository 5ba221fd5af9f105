from covaudit.stats.alarms import CLEARED, FIRED
from covaudit.stats.episodes import DISMISSED, Episode, Signal, to_episodes


def fold(*signals):
    return to_episodes([Signal(*signal) for signal in signals], same_fault_days=14)


def test_firings_while_open_are_one_episode_and_slices_join_it():
    found = fold((1, FIRED), (3, FIRED, "a"), (5, FIRED), (20, CLEARED), (30, FIRED))
    assert found == [Episode(1, True, 20, [1, 5], ["a"]), Episode(30, True, None, [30])]


def test_slices_share_an_episode_until_the_last_one_clears():
    found = fold((1, FIRED, "a"), (2, FIRED, "b"), (10, CLEARED, "a"), (15, CLEARED, "b"))
    assert found == [Episode(1, False, 15, [1, 2], ["a", "b"])]


def test_a_young_slice_episode_widens_and_an_old_one_is_overtaken():
    assert fold((1, FIRED, "a"), (15, FIRED)) == [Episode(1, True, None, [15], ["a"])]
    assert fold((1, FIRED, "a"), (16, FIRED), (40, CLEARED)) == [
        Episode(1, False, 16, [1], ["a"], overtaken=True),
        Episode(16, True, 40, [16]),
    ]


def test_a_fault_that_outlasts_its_dismissal_opens_again():
    found = fold((1, FIRED), (4, FIRED), (4, DISMISSED), (8, FIRED, "a"), (20, CLEARED))
    assert found == [Episode(1, True, 4, [1, 4]), Episode(8, True, 20, [8], ["a"])]
