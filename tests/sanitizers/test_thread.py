from planted import check_found


def test_a_race_between_the_chunks_of_a_loop():
    check_found("race_between_chunks", "data race.*Threads::run")


def test_a_race_between_two_contexts():
    check_found("race_between_contexts", "data race.*src/cpu/")
