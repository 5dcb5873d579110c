"""The Search tab: text, image and similarity queries, and the export of their results."""

import json
import secrets
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import gradio as gr
from pydantic import BaseModel

from brdemo.datasets.examples import catalog
from brdemo.errors import InputError
from brdemo.gallery.explainer import IMAGE_NOTE
from brdemo.gallery.gallery import Gallery, SearchOptions
from brdemo.gallery.results import SearchResult
from brdemo.gallery.search import MAX_RESULTS
from brdemo.retrieval.explanation import Explanation
from brdemo.services.app_context import AppContext
from brdemo.services.gallery_service import HOSTED_SOURCE, SAMPLES_SOURCE, USER_SOURCE
from brdemo.ui import markup
from brdemo.ui.actions.tab import ActionsTab
from brdemo.ui.auth.identity import get_user
from brdemo.ui.js_components import create_js_component
from brdemo.ui.search.export import MomentReference, bundle_files, export_moments
from brdemo.ui.search.form import DEFAULT_TOP_K, SearchForm, quote_path
from brdemo.ui.search.views import (
    PAPER_CREDIT,
    get_captions,
    render_summary,
    select_displayed_hits,
    serialize_explanation,
    serialize_hit,
)
from brdemo.ui.server.events import Updates, bind_event, bind_stop_button
from brdemo.ui.server.jobs import NO_PROGRESS_OPTIONS, PROGRESS_BAR, SEARCH_QUEUE, VIDEO_QUEUE, job_context
from brdemo.ui.server.media import MediaServer

TOP_K_CHOICES = (DEFAULT_TOP_K, 50, 200, MAX_RESULTS)
START_DOWNLOAD_JS = "() => { setTimeout(() => document.querySelector('#search-saved a')?.click(), 100); }"
INITIAL_STATUS = markup.render_hint("Type a sentence and press Enter, or click an example.")


class Selection(BaseModel):
    """The payload of every event of the results component."""

    source: str
    query: str
    moments: list[MomentReference]
    format: str = ""

    @classmethod
    def from_event(cls, event: gr.EventData) -> "Selection":
        """Parse and validate the payload of `event`."""
        return cls.model_validate(event._data)


class SearchTab:
    """The tab's components and event handlers. A handler's `values` are those of `inputs`, as in `SearchForm`."""

    def __init__(self, context: AppContext, media: MediaServer) -> None:
        self.sessions, self.galleries, self.media = context.sessions, context.galleries, media
        with gr.Row(equal_height=True):
            self.query = gr.Textbox(
                label="Describe a moment",
                placeholder='a dog in the snow; "words that are said"; or steps: cutting an onion, then frying it',
                scale=6,
                min_width=280,
                max_lines=1,
            )
            exclude = gr.Textbox(label="Leave out", placeholder="people, a car", scale=2, min_width=130, max_lines=1)
            self.within = gr.Textbox(
                label="Only in", placeholder="a folder or video; another", scale=2, min_width=130, max_lines=1
            )
            # Unset until `bind_refresh` selects the default source, which an earlier search also uses.
            self.source = gr.Radio(
                [USER_SOURCE, HOSTED_SOURCE, SAMPLES_SOURCE], label="Search in", scale=4, min_width=270
            )
            search_button = gr.Button("Search", variant="primary", scale=1, min_width=100)
        with gr.Row(elem_classes="button-row", elem_id="search-examples"):
            gr.HTML(markup.render_hint("Try in the samples:"))
            self.examples = {
                query: gr.Button(query, size="sm", visible=query in catalog.list_example_queries())
                for query in catalog.EXAMPLE_QUERIES
            }
        with gr.Accordion("More ways to search: date, length, picture", open=False):
            with gr.Row():
                dates = [
                    gr.Textbox(label=label, placeholder="2024-05-01", max_lines=1, min_width=130)
                    for label in ("Recorded from", "Recorded before")
                ]
                durations = [  # An empty gr.Number turns into 0 once it is displayed.
                    gr.Textbox(label=label, placeholder="90, or 1:30", max_lines=1, min_width=130)
                    for label in ("Shortest, in seconds", "Longest, in seconds")
                ]
            with gr.Row(equal_height=True):
                top_k = gr.Radio(TOP_K_CHOICES, value=DEFAULT_TOP_K, label="Videos to show")
                self.image = gr.File(label="Search by a picture or a short clip", height=120, elem_id="search-picture")
        with gr.Row(elem_id="search-summary"):
            self.status = gr.HTML(INITIAL_STATUS, elem_id="search-status", min_height=40, scale=4, min_width=280)
            mean_pooling = gr.Checkbox(label="Rank by mean pooling, for comparison", container=False, min_width=290)
        self.results = create_js_component(
            "search_results",
            handlers=[self.explain_hit],
            events=["similar", "narrow", "actions", "save"],
            html_template="",
            elem_id="search-results",
        )
        with gr.Row():
            self.export_status = gr.HTML(elem_id="search-saved", elem_classes="status", scale=5)
            self.stop_button = gr.Button("Stop saving", size="sm", visible=False, scale=0)
        gr.HTML(PAPER_CREDIT, elem_id="search-paper")

        self.filters = {"within": self.within, "exclude": exclude, "after": dates[0], "before": dates[1]}
        self.filters |= {"min_duration": durations[0], "max_duration": durations[1]}
        inputs = [self.query, self.source, *self.filters.values(), top_k, mean_pooling]
        text_triggers = [search_button.click, *(box.submit for box in (self.query, *self.filters.values()))]
        self._bind_search(text_triggers, self.search_text, inputs)
        self._bind_search([mean_pooling.input, top_k.input], self.repeat_search, inputs)
        for button in self.examples.values():
            self._bind_search(
                button.click, self.search_example, [button, top_k, mean_pooling], [self.query, *self.filters.values()]
            )
        self._bind_search(self.image.upload, self.search_image, [self.image, *inputs])
        self._bind_search(self.results.similar, self.search_similar, inputs)
        filter_outputs = [self.within, self.source]
        bind_event(
            self.results.narrow, self.filter_by_video, [], filter_outputs, status=self.status, **NO_PROGRESS_OPTIONS
        )
        self._bind_export(self.results.save)

    def connect_actions_tab(self, actions: ActionsTab, tabs: gr.Tabs) -> None:
        """Open a result's video in the Actions tab on the results component's `actions` event."""
        path = gr.State()

        def get_video_path(event: gr.EventData, request: gr.Request) -> Updates:
            selection = Selection.from_event(event)
            gallery = self.galleries.get_gallery(get_user(request), selection.source)
            return {path: selection.moments[0].to_hit(gallery).path}

        lookup_event = bind_event(
            self.results.actions,
            get_video_path,
            [],
            [path],
            status=self.status,
            on_failure={path: None},
            **NO_PROGRESS_OPTIONS,
        )
        actions.bind_open_video(lookup_event.success, path, tabs)

    def bind_refresh(self, trigger: Any) -> None:
        """On `trigger`, list the user's sources, and select the default one unless one is already selected."""
        default_source = gr.Textbox(visible="hidden")

        def list_sources(request: gr.Request) -> Updates:
            user = get_user(request)
            choices = gr.update(choices=self.galleries.list_sources(user))
            return {self.source: choices, default_source: self.galleries.get_default_source(user)}

        components = [self.source, default_source]
        list_event = bind_event(trigger, list_sources, [], components, status=self.status, **NO_PROGRESS_OPTIONS)
        list_event.then(
            None,
            components,
            self.source,
            js="(selected, fallback) => selected || fallback || null",
            **NO_PROGRESS_OPTIONS,
        )

    def bind_example_refresh(self, trigger: Any) -> None:
        """On `trigger`, show the examples whose videos are available, which changes when a download finishes."""

        def list_examples() -> Updates:
            available_queries = catalog.list_example_queries()
            return {button: gr.update(visible=query in available_queries) for query, button in self.examples.items()}

        bind_event(trigger, list_examples, [], list(self.examples.values()), status=self.status, **NO_PROGRESS_OPTIONS)

    def prune_results_after(self, event: Any) -> None:
        """After `event` changes the gallery, drop the results whose videos were removed."""
        bind_event(
            event.then, self.prune_results, [self.results], [self.results], status=self.status, **NO_PROGRESS_OPTIONS
        )

    def clear_stale_error_after(self, event: Any) -> None:
        """After `event` changes the gallery, drop an error such as "The gallery is empty". Other statuses stay."""
        js = f"(status) => status?.includes('role=\"alert\"') ? {json.dumps(INITIAL_STATUS)} : status"
        event.then(None, self.status, self.status, js=js, **NO_PROGRESS_OPTIONS)

    def search_text(self, request: gr.Request, bar: gr.Progress = PROGRESS_BAR, *values: Any) -> Updates:
        """Search for the text query, or list the videos that pass the filters."""
        return self._run_search(request, bar, SearchForm.from_values(values))

    def repeat_search(self, request: gr.Request, bar: gr.Progress = PROGRESS_BAR, *values: Any) -> Updates:
        """Search again after a setting has changed, if there is a text query."""
        form = SearchForm.from_values(values)
        return self._run_search(request, bar, form) if form.query.strip() else {}

    def search_example(
        self, query: str, top_k: int, mean_pooling: bool, request: gr.Request, bar: gr.Progress = PROGRESS_BAR
    ) -> Updates:
        """Search the samples for an example query, and clear the filters."""
        form = SearchForm(query=query, source=SAMPLES_SOURCE, top_k=top_k, mean_pooling=mean_pooling)
        form_updates = {component: getattr(form, name) for name, component in self.filters.items()}
        return self._run_search(request, bar, form) | form_updates | {self.query: query}

    def search_image(self, path: str, request: gr.Request, bar: gr.Progress = PROGRESS_BAR, *values: Any) -> Updates:
        """Search with the uploaded image or clip at `path` as the query."""
        form = SearchForm.from_values(values)

        def search(gallery: Gallery, options: SearchOptions) -> SearchResult:
            return gallery.search_picture(path, form.top_k, **options)

        return self._run_search(request, bar, form, search) | {self.image: None}

    def search_similar(
        self, event: gr.EventData, request: gr.Request, bar: gr.Progress = PROGRESS_BAR, *values: Any
    ) -> Updates:
        """Search with the selected moment as the query."""
        selection = Selection.from_event(event)
        form = SearchForm.from_values(values).model_copy(update={"source": selection.source})

        def search(gallery: Gallery, options: SearchOptions) -> SearchResult:
            return gallery.more_like(selection.moments[0].to_hit(gallery), form.top_k, **options)

        return self._run_search(request, bar, form, search)

    def explain_hit(self, request: gr.Request, form: SearchForm, video_id: str) -> dict[str, Any]:
        """Return the explanation of one hit of the text search `form`. The page asks only once it shows that hit."""
        user = get_user(request)
        gallery = self.galleries.get_gallery(user, form.source or USER_SOURCE)
        options = form.get_options(user) | {"within": gallery.get_video(video_id).id, "explain": True}
        result = form.search_text(gallery, options)
        if not (hits := select_displayed_hits(result)) or not hits[0].explanation:
            raise InputError("The gallery has changed since this search. Search again.")
        return serialize_explanation(hits[0].explanation)

    def filter_by_video(self, event: gr.EventData, request: gr.Request) -> Updates:
        """Set the path filter to the selected moment's video."""
        selection = Selection.from_event(event)
        gallery = self.galleries.get_gallery(get_user(request), selection.source)
        name = gallery.get_video(selection.moments[0].id).display_name
        message = f"Your next searches look only in {name}. Empty “Only in” to look everywhere again."
        return {self.within: quote_path(name), self.source: selection.source, self.status: markup.render_hint(message)}

    def export_selection(
        self, event: gr.EventData, request: gr.Request, bar: gr.Progress = PROGRESS_BAR
    ) -> Iterator[Updates]:
        """Export the selected moments as one file, and show a link to it."""
        user, selection = get_user(request), Selection.from_event(event)
        yield {self.export_status: "", self.stop_button: gr.update(visible=True)}
        with job_context(bar) as progress:
            gallery = self.galleries.get_gallery(user, selection.source)
            moments = [moment.to_selected_moment(gallery, selection.query) for moment in selection.moments]
            path = bundle_files(export_moments(self.sessions, user, moments, [selection.format], progress))
        link = markup.render_file_link(path, path.name)
        yield {
            self.export_status: f"<p>{markup.format_count(len(moments), 'moment')}: {link}</p>",
            self.stop_button: gr.update(visible=False),
        }

    def prune_results(self, results_json: str | None, request: gr.Request) -> Updates:
        """Drop the hits in `results_json` whose videos are no longer in the user's gallery."""
        payload = json.loads(results_json or "{}")
        if payload.get("source") != USER_SOURCE:
            return {}
        gallery = self.galleries.get_user_gallery(get_user(request))
        remaining_hits = [hit for hit in payload["hits"] if _is_indexed(gallery, hit["id"])]
        if len(remaining_hits) == len(payload["hits"]):
            return {}
        message = f"The results for “{payload['query']}” no longer include the videos that left the gallery."
        return {self.results: json.dumps(payload | {"hits": remaining_hits}), self.status: markup.render_hint(message)}

    def _bind_search(
        self, trigger: Any, handler: Callable[..., Updates], inputs: list[Any], extra_outputs: Sequence[Any] = ()
    ) -> None:
        outputs = [self.results, self.source, self.image, self.export_status, *extra_outputs]
        options = {"on_failure": {self.results: "", self.image: None}, "trigger_mode": "always_last", **SEARCH_QUEUE}
        bind_event(trigger, handler, inputs, outputs, status=self.status, **options)

    def _bind_export(self, trigger: Any) -> None:
        options = {"on_failure": {self.stop_button: gr.update(visible=False)}, **VIDEO_QUEUE}
        event = bind_event(trigger, self.export_selection, [], [self.stop_button], status=self.export_status, **options)
        event.success(None, js=START_DOWNLOAD_JS, **NO_PROGRESS_OPTIONS)
        stop_event = bind_stop_button(self.stop_button, [event], self.export_status)
        stop_event.then(lambda: gr.update(visible=False), None, self.stop_button, **NO_PROGRESS_OPTIONS)

    def _run_search(
        self,
        request: gr.Request,
        bar: gr.Progress,
        form: SearchForm,
        search_by_example: Callable[[Gallery, SearchOptions], SearchResult] | None = None,
    ) -> Updates:
        user = get_user(request)
        with job_context(bar) as progress:
            source = form.source = form.source or self.galleries.get_default_source(user)
            gallery, options = self.galleries.get_gallery(user, source, progress), form.get_options(user)
            result = (search_by_example or form.search_text)(gallery, options)
        tiles, hits = [], select_displayed_hits(result)
        for hit, caption in zip(hits, get_captions(hits), strict=True):
            check_indexed = partial(gallery.get_video, hit.id)
            url = self.media.create_url(request, hit.path, hit.duration, check_indexed, shared=source != USER_SOURCE)
            tiles.append(serialize_hit(hit, url, caption, is_listing=not result.query.strip()))
        # "number" is a nonce, so that a repeated search also changes the component's value.
        payload = {"source": source, "query": result.query, "hits": tiles, "number": secrets.token_hex(4)}
        explanation = {"explanation": serialize_explanation(Explanation(notes=[IMAGE_NOTE]))}
        return {
            self.status: render_summary(result, form, is_text_query=not search_by_example),
            self.results: json.dumps(payload | (explanation if search_by_example else {"form": form.model_dump()})),
            self.source: source,
            self.export_status: "",
        }


def _is_indexed(gallery: Gallery, video_id: str) -> bool:
    try:
        gallery.get_video(video_id)
    except InputError:
        return False
    return True
