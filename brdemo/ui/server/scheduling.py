"""Fair scheduling between users, in place of the first-in, first-out order of Gradio's queue."""

from collections import Counter
from typing import Any

from gradio.queueing import Event, EventQueue, Queue
from starlette.requests import Request

from brdemo.ui.auth.cookies import get_user_id


class FairScheduler:
    """Replace `queue.get_events` and `queue.push`, since Gradio has no scheduling hook. Batching is not supported.

    Within a concurrency group, the next event belongs to the user with the fewest running events, and ties are
    resolved round-robin. Each user's events start in the order of submission.
    """

    def __init__(self, queue: Queue, max_waiting_per_user: int) -> None:
        self._queue, self._max_waiting_per_user, self._push = queue, max_waiting_per_user, queue.push
        # For each concurrency group, the users with waiting events, in round-robin order.
        self._rotations: dict[str, list[str | None]] = {}
        self._blocked_state: object = None

    def install(self) -> None:
        """Patch the queue to use this scheduler."""
        self._queue.get_events = self.pop_next_event  # type: ignore[method-assign]
        self._queue.push = self.push_event  # type: ignore[method-assign]

    async def push_event(self, body: Any, request: Request, username: str | None) -> Any:
        """Enqueue an event, unless its user already has `max_waiting_per_user` waiting."""
        user_id = get_user_id(request.headers, request.cookies, body.session_hash)
        groups = self._queue.event_queue_per_concurrency_id.values()
        waiting_count = sum(_get_event_user_id(event) == user_id for group in groups for event in group.queue)
        if waiting_count >= self._max_waiting_per_user:
            return False, f"Queue is full. You already have {waiting_count} requests waiting.", "queue_full"
        return await self._push(body, request, username)

    def pop_next_event(self) -> tuple[list[Event], bool, str] | None:
        """Return (events, is_batch, concurrency_id), or None if no waiting event may start."""
        groups = [group for group in self._queue.event_queue_per_concurrency_id.values() if group.queue]
        # Gradio polls every millisecond, so scan the waiting events only after the state has changed.
        group_states = [(len(group.queue), group.queue[-1], group.current_concurrency) for group in groups]
        state = (group_states, self._queue.get_active_worker_count())
        if state == self._blocked_state:
            return None
        self._blocked_state = None
        for group in sorted(groups, key=lambda group: group.queue[0].enqueue_time):
            if event := self._select_event(group):
                group.queue.remove(event)
                return [event], False, group.concurrency_id
        self._blocked_state = state
        return None

    def _select_event(self, group: EventQueue) -> Event | None:
        running_counts = Counter(
            _get_event_user_id(events[0])
            for events in self._queue.active_jobs
            if events and events[0].concurrency_id == group.concurrency_id
        )
        first_events: dict[str | None, Event] = {}
        for event in group.queue:
            first_events.setdefault(_get_event_user_id(event), event)
        previous_rotation = self._rotations.get(group.concurrency_id, [])
        rotation = [
            user_id for user_id in dict.fromkeys([*previous_rotation, *first_events]) if user_id in first_events
        ]
        self._rotations[group.concurrency_id] = rotation
        user_id = min(rotation, key=lambda user_id: running_counts[user_id])
        limit = group.concurrency_limit
        # A running event cannot be preempted. So a user with none may exceed the limit while fewer than `limit`
        # distinct users hold the slots, which bounds the group at 2 * limit - 1 running events.
        if limit is not None and group.current_concurrency >= limit:
            is_entitled = user_id not in running_counts and len(running_counts) < limit
            if not is_entitled or group.current_concurrency >= 2 * limit - 1:
                return None
        rotation.remove(user_id)
        rotation.append(user_id)
        return first_events[user_id]


def _get_event_user_id(event: Event) -> str | None:
    # Gradio uses the event's id as the session hash of a request that has none.
    session_hash = None if event.session_hash == event._id else event.session_hash
    return get_user_id(event.request.headers, event.request.cookies, session_hash)
