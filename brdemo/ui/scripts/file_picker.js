// Selects files or a directory, and uploads them individually under their original names.
import { createElement } from './dom.js';

/** Open the browser's file dialog, and call `onSelect` with the selected files. */
export function openFilePicker({ multiple = false, directory = false }, onSelect) {
  const input = createElement('input', { type: 'file', multiple, webkitdirectory: directory, hidden: true });
  input.onchange = () => {
    onSelect([...input.files]);
    input.remove();
  };
  input.oncancel = () => input.remove();
  document.body.append(input);
  input.click();
}

/** Return the path of `file` relative to the selected directory, or its name. */
export const getRelativeName = (file) => file.webkitRelativePath.split('/').slice(1).join('/') || file.name;

const getDirectory = (file) => file.webkitRelativePath.slice(0, -file.name.length);

/** Return the files of each directory that has enough images for a sequence, and none of `videos`. */
function selectImageFiles(files, videos, { pattern, minCount, rateFile }) {
  const [imageName, videoDirectories] = [new RegExp(`^${pattern}$`, 'i'), new Set(videos.map(getDirectory))];
  const candidates = files.filter(({ name }) => imageName.test(name) || name === rateFile);
  return [...Map.groupBy(candidates, getDirectory)]
    .filter(([directory, members]) => members.length >= minCount && !videoDirectories.has(directory))
    .flatMap(([, members]) => members);
}

/**
 * Return the videos in natural order. Directory contents are filtered by suffix; individual files never are.
 * With the settings for `images`, the files of image sequences are included.
 */
export function selectVideoFiles(files, { suffixes, skippedFolders, maxVideos, images }) {
  const isSkipped = (component) => component.startsWith('.') || skippedFolders.includes(component);
  const isVideo = ({ name }) => suffixes.some((suffix) => name.toLowerCase().endsWith(suffix));
  const isInSkippedPath = (file) => getRelativeName(file).toLowerCase().split('/').some(isSkipped);
  const listedFiles = files.filter((file) => !file.webkitRelativePath || !isInSkippedPath(file));
  let videos = listedFiles.filter((file) => !file.webkitRelativePath || isVideo(file));
  if (images) videos = videos.concat(selectImageFiles(listedFiles, videos, images));
  if (!videos.length) throw new Error('There are no videos in that folder.');
  if (videos.length > maxVideos) throw new Error(`The page takes ${maxVideos} videos${images ? ' or images' : ''} at a time.`);
  return videos.sort((a, b) => getRelativeName(a).localeCompare(getRelativeName(b), undefined, { numeric: true }));
}

/** Upload `file` with Gradio's `upload` function, and resolve to `{ name, path }`. */
export async function uploadFile(file, upload) {
  try {
    return { name: getRelativeName(file), path: (await upload(file)).path };
  } catch (error) {
    throw new Error(`${getRelativeName(file)} could not be uploaded: ${error.message}`);
  }
}
