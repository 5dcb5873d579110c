// Input for the Actions tab that the player does not take itself: several files, or a file while it shows a video.
import { addPlayerListener, getPlayer } from './actions_player.js';
import { createButton, createElement } from './dom.js';
import { openFilePicker, uploadFile, selectVideoFiles } from './file_picker.js';

/** Entry point of the component. Triggers `picked` with the uploaded files and any error text. */
export function mount({ element, trigger, upload, settings }) {
  const progress = createElement('span', { role: 'status' });
  let currentSelection = null;

  async function uploadFiles(files) {
    currentSelection = files;
    const uploads = [];
    const errors = [];
    try {
      const videos = selectVideoFiles(files, settings);
      for (const [index, file] of videos.entries()) {
        progress.textContent = `Uploading ${index + 1} of ${videos.length}`;
        await uploadFile(file, upload).then(
          (uploaded) => uploads.push(uploaded),
          (error) => errors.push(error.message),
        );
        if (currentSelection !== files) return;
      }
    } catch (error) {
      errors.push(error.message);
    }
    progress.textContent = '';
    trigger('picked', { uploads, error: errors.join(' ') });
  }

  element.append(
    createElement(
      'div',
      { className: 'links' },
      createElement('span', { className: 'caption' }, 'Or open:'),
      createButton('Your video', () => openFilePicker({}, uploadFiles)),
      createButton('Many videos', () => openFilePicker({ multiple: true }, uploadFiles)),
      createButton('A folder', () => openFilePicker({ directory: true }, uploadFiles)),
      progress,
    ),
  );

  for (const type of ['change', 'drop']) {
    const interceptFiles = (event) => {
      const files = [...((event.dataTransfer ?? event.target).files ?? [])];
      const minCount = type === 'drop' && getPlayer() ? 1 : 2;
      if (files.length < minCount || !event.target.closest?.('#actions-player')) return;
      event.preventDefault();
      event.stopPropagation();
      uploadFiles(files);
    };
    window.addEventListener(type, interceptFiles, true);
  }
  addPlayerListener('dragover', (event) => event.preventDefault());
}
