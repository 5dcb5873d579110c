// The label bar: a button with a colour and a shortcut for each label, and controls to add, rename and remove them.
import { createButton, updateChildren, createElement } from '../dom.js';
import { showDialog } from './dialog.js';

/** Return the bar's elements. */
export function createLabelBar(session, commands) {
  const buttons = createElement('fieldset', { className: 'links label-buttons', 'aria-label': 'Start an action here' });
  const namesInput = createElement('textarea', {
    rows: 1,
    placeholder: 'New labels, one a line',
    'aria-label': 'New labels',
  });
  const addLabels = session.wrapHandler(async () => {
    const text = namesInput.value;
    if (!text.trim()) throw new Error('Type a label first, such as “rubbing palms”.');
    namesInput.value = '';
    await session.editProject('add_labels', { names: text }).catch((error) => {
      namesInput.value = text;
      throw error;
    });
  });
  namesInput.onkeydown = (event) => {
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    addLabels();
  };
  const changeButton = createButton(
    'Rename or remove labels',
    session.wrapHandler(() => changeLabels(session)),
  );

  const createLabelButton = ({ id, name, key, color }) => {
    const properties = {
      className: 'label-button',
      style: `background-color:${color}`,
      'aria-label': name,
      'data-key': `label-${id}`,
    };
    return createElement(
      'button',
      { ...properties, onclick: () => commands.start(id) },
      key ? createElement('kbd', {}, key) : null,
      name,
    );
  };
  session.onChange(() => {
    const backgroundLabel = { id: null, name: 'no action', key: '0', color: '#6b7280' };
    updateChildren(buttons, session.labels.length ? [...session.labels, backgroundLabel].map(createLabelButton) : []);
    buttons.disabled = !session.draft;
    changeButton.disabled = !session.labels.length;
  });
  return [
    buttons,
    createElement(
      'div',
      { className: 'links new-labels' },
      namesInput,
      createButton('Add labels', addLabels),
      changeButton,
    ),
  ];
}

/** Show the label dialog and apply its changes. A rename to an existing name needs a confirmed merge. */
async function changeLabels(session) {
  const rows = session.labels.map((label) => ({
    label,
    name: createElement('input', { type: 'text', value: label.name, 'aria-label': `Name of ${label.name}` }),
    removeCheckbox: createElement('input', { type: 'checkbox', 'aria-label': `Remove ${label.name}` }),
  }));
  const lines = rows.map(({ name, removeCheckbox }) =>
    createElement('div', { className: 'links' }, name, createElement('label', {}, removeCheckbox, ' remove')),
  );
  if (!(await showDialog(['A new name applies in every video.', ...lines], { apply: 'Apply' }))) return;
  const renamedRows = rows.filter(
    ({ label, name, removeCheckbox }) => !removeCheckbox.checked && name.value !== label.name,
  );
  const changes = {
    new_names: Object.fromEntries(renamedRows.map(({ label, name }) => [label.id, name.value])),
    removed_ids: rows.filter(({ removeCheckbox }) => removeCheckbox.checked).map(({ label }) => label.id),
    merged_ids: [],
  };
  while (true) {
    const { errors, conflictIds } = await session.editProject('change_labels', changes);
    if (!conflictIds.length) {
      for (const error of errors) session.addMessage(error, 'error');
      return;
    }
    const { label, name } = rows.find(({ label }) => label.id === conflictIds[0]);
    const prompt = `There is a label “${name.value}” already. Give it to every segment of “${label.name}”? This cannot be undone.`;
    if (await showDialog([prompt], { merge: 'Merge the two labels' })) changes.merged_ids.push(label.id);
    else delete changes.new_names[label.id];
  }
}
