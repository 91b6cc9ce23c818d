import threading

import pytest

from spanflow.ahead import one_ahead


@pytest.mark.parametrize("threads", [1, 2])
def test_items_and_then_the_error_come_in_order_and_at_most_one_is_made_early(threads):
    makers = []

    def items():
        for item in (0, None, [], "last"):
            makers.append(threading.current_thread())
            yield item
        raise KeyError("after the last")

    rest = one_ahead(items(), threads)
    for count, expected in enumerate((0, None, [], "last"), 1):
        assert next(rest) == expected
        assert len(makers) <= count + 1
    with pytest.raises(KeyError, match="after the last"):
        next(rest)
    assert (threading.current_thread() in makers) == (threads == 1)
