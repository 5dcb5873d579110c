// Client-side copies of each video's segments, with undo, redo and debounced saving.
import { readStorage, writeStorage } from '../storage.js';

const SAVE_DELAY_MS = 600;
const RETRY_DELAY_MS = 3000;

/** One video's editable content, `{ segments, done }`. Unsaved content is backed up in localStorage. */
class Draft {
  constructor(storageKey, onChange) {
    Object.assign(this, { storageKey, onChange, undoStack: [], redoStack: [] });
    // Edits that a reload or a closed window left unsaved.
    const backup = readStorage('localStorage', storageKey);
    this.content = backup?.content ?? null;
    this.revision = backup?.revision ?? 0;
    this.isUnsaved = this.isUserEdited = Boolean(backup);
  }

  get segments() {
    return this.content.segments;
  }

  get done() {
    return this.content.done;
  }

  get state() {
    if (this.done) return 'done';
    if (!this.segments.length) return 'not labelled';
    return this.isUserEdited ? 'in progress' : 'proposed';
  }

  /** Apply `changes` to the content as one undoable step. */
  update(changes) {
    if (Object.entries(changes).every(([name, value]) => this.content[name] === value)) return;
    this.undoStack.push(this.content);
    this.redoStack = [];
    this.#setContent({ ...this.content, ...changes });
  }

  undo() {
    this.#restoreFrom(this.undoStack, this.redoStack);
  }

  redo() {
    this.#restoreFrom(this.redoStack, this.undoStack);
  }

  /** Load the server's `video` unless there are unsaved edits. Replaced user edits go on the undo stack. */
  mergeServerState(video, labels) {
    const hasKnownLabel = ({ label }) => labels.has(label);
    const isValid = ({ segments }) => segments.every(hasKnownLabel);
    if (this.isUnsaved && !isValid(this.content))
      this.#setContent({ ...this.content, segments: this.segments.filter(hasKnownLabel) });
    if (!this.isUnsaved && video.revision >= this.revision) {
      const serverContent = { segments: video.segments ?? video.proposal ?? [], done: video.done };
      if (JSON.stringify(serverContent) !== JSON.stringify(this.content)) {
        if (this.isUserEdited) this.undoStack.push(this.content);
        this.content = serverContent;
      }
      this.revision = video.revision;
      this.isUserEdited = video.segments !== null;
    }
    this.undoStack = this.undoStack.filter(isValid);
    this.redoStack = this.redoStack.filter(isValid);
  }

  setUnsaved(isUnsaved) {
    this.isUnsaved = isUnsaved;
    writeStorage(
      'localStorage',
      this.storageKey,
      isUnsaved ? { content: this.content, revision: this.revision } : null,
    );
  }

  #restoreFrom(sourceStack, targetStack) {
    if (!sourceStack.length) return;
    targetStack.push(this.content);
    this.#setContent(sourceStack.pop());
  }

  #setContent(content) {
    this.content = content;
    this.isUserEdited = true;
    this.setUnsaved(true);
    this.onChange();
  }
}

/** The drafts of one project. Saves use optimistic concurrency: each names the revision that it is based on. */
export class DraftStore {
  #drafts = new Map();
  #timer = null;
  #pendingSave = null;
  saveError = '';

  constructor(session, projectId) {
    Object.assign(this, { session, projectId });
  }

  getDraft(videoId) {
    return this.#drafts.get(videoId);
  }

  get isUnsaved() {
    return [...this.#drafts.values()].some((draft) => draft.isUnsaved);
  }

  mergeServerState({ videos, labels }) {
    const previousDrafts = this.#drafts;
    const labelIds = new Set(labels.map(({ id }) => id));
    const onChange = () => {
      this.#scheduleSave(SAVE_DELAY_MS);
      this.session.notifyListeners();
    };
    this.#drafts = new Map(
      videos.map(({ id }) => [
        id,
        previousDrafts.get(id) ?? new Draft(`brdemo-draft/${this.projectId}/${id}`, onChange),
      ]),
    );
    for (const video of videos) this.getDraft(video.id).mergeServerState(video, labelIds);
    if (this.isUnsaved) this.#scheduleSave(this.saveError ? RETRY_DELAY_MS : SAVE_DELAY_MS);
  }

  /** Save all unsaved drafts. Concurrent calls share one promise. */
  save() {
    this.#pendingSave ??= this.#saveAll().finally(() => {
      this.#pendingSave = null;
      this.session.notifyListeners();
    });
    return this.#pendingSave;
  }

  #scheduleSave(delayMs) {
    this.#timer ??= setTimeout(() => {
      this.#timer = null;
      // `saveError` reports the failure. Refresh, because another window's change may have caused it.
      this.save().catch(() => this.session.refresh().catch(() => {}));
    }, delayMs);
  }

  async #saveAll() {
    try {
      while (this.isUnsaved) await this.#saveDraft(...[...this.#drafts].find(([, draft]) => draft.isUnsaved));
      this.saveError = '';
    } catch (error) {
      this.saveError = error.message;
      this.#scheduleSave(RETRY_DELAY_MS);
      throw error;
    }
  }

  async #saveDraft(videoId, draft) {
    const sentContent = draft.content;
    const target = { project_id: this.projectId, video_id: videoId, revision: draft.revision };
    const { saved, revision } = await this.session.call('save_segments', { ...target, ...sentContent });
    if (saved) {
      draft.revision = revision;
      draft.setUnsaved(draft.content !== sentContent);
      return;
    }
    draft.setUnsaved(false);
    await this.session.refresh();
    const { title } = this.session.project.videos.find(({ id }) => id === videoId) ?? { title: 'A video' };
    this.session.setMessage(
      `${title} was changed in another window, and that version is shown. Undo brings back this window's.`,
      'warning',
    );
  }
}
