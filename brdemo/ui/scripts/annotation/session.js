// The editor's state and its RPC client.
import { callHandler, waitForNextPoll } from '../rpc.js';
import { readStorage, writeStorage } from '../storage.js';
import { DraftStore } from './drafts.js';

const LAST_OPENED_KEY = 'brdemo-last-opened';

/** The open project and video, the active job and the messages. Views subscribe with `onChange`. */
export class EditorSession {
  projects = [];
  isOwner = false;
  project = null;
  drafts = null;
  videoId = null;
  job = null;
  messages = [];
  #listeners = [];
  #queuedJobIds = new Set();
  #lastRefreshId = 0;
  #appliedRefreshId = 0;
  #pendingCreation = null;
  #pendingEdits = new Set();
  #pollToken = null;
  #isRedrawDeferred = false;

  constructor({ server, trigger, upload, settings }) {
    Object.assign(this, { server, trigger, upload, settings });
  }

  get video() {
    return this.project?.videos.find(({ id }) => id === this.videoId);
  }

  get draft() {
    return this.drafts?.getDraft(this.videoId);
  }

  get labels() {
    return this.project?.labels ?? [];
  }

  isLowConfidence({ confidence }, draft = this.draft) {
    return confidence !== null && confidence < this.settings.confidenceThreshold && !draft.done;
  }

  onChange(listener) {
    this.#listeners.push(listener);
  }

  notifyListeners() {
    if (this.#isRedrawDeferred) return;
    for (const listener of this.#listeners) listener();
  }

  /**
   * Defer rendering from mousedown to mouseup, because moving or replacing the pressed button loses the click.
   * A press often triggers a render, by ending the edit of a text box.
   */
  deferRedrawsDuringClicks(root) {
    const resume = () => {
      if (!this.#isRedrawDeferred) return;
      this.#isRedrawDeferred = false;
      this.notifyListeners();
    };
    root.addEventListener('mousedown', ({ button, target }) => {
      this.#isRedrawDeferred ||= button === 0 && Boolean(target.closest('button'));
    });
    window.addEventListener('click', resume, { capture: true });
    // A release outside the button fires no click on it.
    for (const type of ['mouseup', 'pointerup', 'pointercancel', 'contextmenu', 'blur'])
      window.addEventListener(type, () => setTimeout(resume));
  }

  /** Replace all messages. `kind` is 'hint', 'warning' or 'error'. */
  setMessage(text, kind = 'hint') {
    this.messages = [];
    this.addMessage(text, kind);
  }

  addMessage(text, kind = 'hint') {
    if (text) this.messages.push({ text, kind });
    this.notifyListeners();
  }

  /** Wrap an event handler so that it clears the messages first, and shows any error that it throws. */
  wrapHandler(handler) {
    return async (...args) => {
      this.setMessage('');
      try {
        await handler(...args);
      } catch (error) {
        this.setMessage(error.message, 'error');
      }
    };
  }

  /** Call the Python handler `name` with the keyword arguments `args`, and resolve to its result. */
  call(name, args) {
    return callHandler(this.server, name, args);
  }

  /** Call a handler that modifies the open project, creating a project first if none is open. */
  editProject(name, args = {}) {
    const pendingEdit = this.#sendEdit(name, args).finally(() => this.#pendingEdits.delete(pendingEdit));
    this.#pendingEdits.add(pendingEdit);
    return pendingEdit;
  }

  async #sendEdit(name, args) {
    const projectId = await this.ensureProject();
    await this.drafts.save();
    const result = await this.call(name, { project_id: projectId, ...args });
    await this.refresh();
    return result;
  }

  /** Resolve to the open project's id, creating a project if none is open. */
  async ensureProject() {
    if (!this.project)
      await (this.#pendingCreation ??= this.createProject().finally(() => (this.#pendingCreation = null)));
    return this.project.id;
  }

  async createProject() {
    await this.openProject(await this.call('create_project'));
  }

  async listProjects() {
    Object.assign(this, await this.call('list_projects'));
    this.notifyListeners();
  }

  async openLastProject() {
    await this.listProjects();
    const lastOpened = readStorage('sessionStorage', LAST_OPENED_KEY);
    const project = this.projects.find(({ id }) => id === lastOpened?.project) ?? this.projects[0];
    if (project) await this.openProject(project.id, lastOpened?.video);
  }

  async openProject(projectId, videoId) {
    const project = await this.call('get_project', { project_id: projectId });
    if (projectId !== this.project?.id) {
      // The previous project's DraftStore continues to save in the background.
      Object.assign(this, { drafts: new DraftStore(this, projectId), job: null });
      this.#pollToken = null;
    }
    this.videoId = videoId;
    this.#setProject(project);
    await this.listProjects();
    // Resume polling a job that was started before a reload.
    if (!this.#pollToken)
      this.#pollJob(projectId, { resumed: true }).catch((error) => this.setMessage(error.message, 'error'));
  }

  closeProject() {
    Object.assign(this, { project: null, drafts: null, videoId: null, job: null });
    this.#pollToken = null;
    this.notifyListeners();
  }

  openVideo(videoId) {
    this.videoId = videoId;
    writeStorage('sessionStorage', LAST_OPENED_KEY, { project: this.project.id, video: videoId });
    this.notifyListeners();
  }

  /** Reload the open project, ignoring responses that arrive out of order. */
  async refresh() {
    if (!this.project) return;
    const refreshId = ++this.#lastRefreshId;
    const project = await this.call('get_project', { project_id: this.project.id });
    if (refreshId > this.#appliedRefreshId && project.id === this.project?.id) {
      this.#appliedRefreshId = refreshId;
      this.#setProject(project);
    }
  }

  /** Submit a job. Resolves to its final status, or to null if another job or project has replaced it. */
  async runJob(name, args = {}) {
    const projectId = await this.ensureProject();
    // A click can also submit the Name box. The job must see that edit, and must not start if it is rejected.
    await Promise.all([...this.#pendingEdits, this.drafts.save()]);
    await this.call(name, { project_id: projectId, ...args });
    // The job is queued even if another project has been opened meanwhile.
    this.#queueJob(projectId, (await this.call('get_job_status', { project_id: projectId })).job);
    return this.#pollJob(projectId);
  }

  #queueJob(projectId, job) {
    if (job?.state !== 'queued' || this.#queuedJobIds.has(job.id)) return;
    this.#queuedJobIds.add(job.id);
    this.trigger('run_job', { project_id: projectId });
  }

  /** Poll the project's job until it ends. Only the latest poll loop of the open project may set `job`. */
  async #pollJob(projectId, { resumed = false } = {}) {
    if (projectId !== this.project?.id) return null;
    const pollToken = (this.#pollToken = Symbol());
    const isCurrent = () => this.#pollToken === pollToken;
    let firstJobId = null;
    try {
      while (isCurrent()) {
        const { job, version } = await this.call('get_job_status', { project_id: projectId });
        this.#queueJob(projectId, job);
        if (isCurrent() && version !== this.project.version) await this.refresh();
        if (!isCurrent() || !job || (resumed && !firstJobId && !job.active)) break;
        firstJobId ??= job.id;
        this.job = job;
        this.notifyListeners();
        if (job.state === 'failed') throw new Error(job.message);
        if (!job.active) {
          if (job.message) this.setMessage(job.message);
          return job.id === firstJobId ? job : null;
        }
        await waitForNextPoll();
      }
    } catch (error) {
      if (isCurrent()) throw error;
    } finally {
      if (isCurrent()) {
        this.#pollToken = this.job = null;
        this.notifyListeners();
      }
    }
    return null;
  }

  #setProject(project) {
    // If the open region was deleted, another entry of its recording is opened.
    const recordingId = project.id === this.project?.id && this.video?.recording_id;
    const sibling = project.videos.find((video) => video.recording_id === recordingId);
    this.project = project;
    this.drafts.mergeServerState(project);
    const defaultVideoId = project.next ?? (project.videos.find(({ done }) => !done) ?? project.videos[0])?.id;
    this.openVideo(this.video ? this.videoId : (sibling?.id ?? defaultVideoId));
  }
}
