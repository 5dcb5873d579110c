// The editor's header: project selection, save status, job progress and messages.
import { createButton, formatCount, updateChildren, createElement } from '../dom.js';
import { showDialog } from './dialog.js';

/** Return the controls that open, rename, create, export and delete a project. */
export function createProjectBar(session) {
  let displayedName;
  // `session.wrapHandler` re-renders these controls from the open project, so each handler reads its value first.
  const openProject = session.wrapHandler((projectId) => session.openProject(projectId));
  const renameProject = session.wrapHandler(async (newName) => {
    try {
      await session.editProject('rename_project', { name: newName });
      await session.listProjects();
    } finally {
      name.value = displayedName = session.project?.name ?? '';
    }
  });
  const projectSelect = createElement('select', {
    'aria-label': 'Open a project',
    onchange: () => openProject(projectSelect.value),
  });
  const name = createElement('input', {
    type: 'text',
    'aria-label': 'Name of the model',
    placeholder: 'hand washing',
    onchange: () => renameProject(name.value),
  });
  const saveStatus = createElement('span', { id: 'teach-saved', role: 'status' });
  const projectButtons = [
    createButton(
      'Save CSV',
      session.wrapHandler(() => downloadCsv(session)),
    ),
    createButton(
      'Delete project',
      session.wrapHandler(() => deleteProject(session)),
    ),
  ];
  session.onChange(() => {
    const { project, projects, drafts } = session;
    updateChildren(
      projectSelect,
      projects.map(({ id, name }) => createElement('option', { value: id }, name)),
    );
    projectSelect.value = project?.id ?? '';
    projectSelect.hidden = projects.length < (project ? 2 : 1);
    if (project?.name !== displayedName && document.activeElement !== name)
      name.value = (displayedName = project?.name) ?? '';
    for (const control of projectButtons) control.disabled = !project;
    saveStatus.textContent = formatSaveStatus(session);
    saveStatus.classList.toggle('failed', Boolean(drafts?.saveError));
  });
  const newButton = createButton(
    'New project',
    session.wrapHandler(() => session.createProject()),
  );
  return createElement(
    'div',
    { className: 'links' },
    createElement('label', {}, 'Name ', name),
    projectSelect,
    newButton,
    ...projectButtons,
    saveStatus,
  );
}

function formatSaveStatus({ drafts, isOwner }) {
  if (!drafts) return '';
  if (drafts.saveError) return `Not saved yet. ${drafts.saveError} This browser keeps your edits, and tries again.`;
  if (drafts.isUnsaved) return 'Saving …';
  return isOwner ? 'Saved' : 'Saved until two hours after you leave';
}

/** Return the element that shows the active job and the session's messages. */
export function createStatusBar(session) {
  const messages = createElement('div');
  const [stageText, progressBar] = [createElement('span'), createElement('progress', { max: 1 })];
  const stopButton = createButton(
    'Stop',
    session.wrapHandler(() => session.call('cancel_job', { project_id: session.project.id })),
  );
  const progressRow = createElement('div', { className: 'links' }, progressBar, stageText, stopButton);
  session.onChange(() => {
    const job = session.job;
    progressRow.hidden = !job?.active;
    [stageText.textContent, progressBar.value] = job?.active ? [job.message, job.fraction] : ['', 0];
    const createMessage = ({ text, kind }) =>
      createElement(
        'p',
        { className: kind === 'error' ? 'problem' : kind, role: kind === 'error' ? 'alert' : 'status' },
        text,
      );
    updateChildren(messages, session.messages.map(createMessage));
  });
  return createElement('div', { id: 'teach-status' }, progressRow, messages);
}

async function downloadCsv(session) {
  const text = await session.editProject('export_table');
  const href = URL.createObjectURL(new Blob([text], { type: 'text/csv' }));
  createElement('a', { href, download: `${session.project.name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function deleteProject(session) {
  const { id, name, videos } = session.project;
  const warning = `Delete “${name}”, with the segments of its ${formatCount(videos.length, 'video')}? Its model and your original files stay.`;
  if (!(await showDialog([warning], { delete: 'Delete it' }))) return;
  await session.drafts.save();
  await session.call('delete_project', { project_id: id });
  session.closeProject();
  await session.openLastProject();
}
