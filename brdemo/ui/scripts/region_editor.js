// An overlay on a <video> that shows named rectangles, and lets the user draw, move, resize, rename and delete them.
// A region is { name, x, y, width, height }, in fractions of the displayed frame from its top left.
import { createElement } from './dom.js';

const MIN_SIDE = 0.02;
const clamp = (value, max = 1) => Math.min(Math.max(value, 0), max);
const roundFraction = (value) => Math.round(value * 1000) / 1000;

/** Return the rectangle with the opposite corners `first` and `second`. */
const spanRectangle = (first, second) => ({
  x: Math.min(first.x, second.x),
  y: Math.min(first.y, second.y),
  width: roundFraction(Math.abs(first.x - second.x)),
  height: roundFraction(Math.abs(first.y - second.y)),
});

export class RegionEditor {
  #element = createElement('div', { className: 'region-editor' });
  #resizeObserver = new ResizeObserver(() => this.#fitToFrame());
  #regions = [];
  #highlightedName = null;
  #isDrawing = false;
  #video = null;
  #onChange;

  /** `onChange` receives the regions after each edit by the user. */
  constructor(onChange) {
    this.#onChange = onChange;
    this.#element.onpointerdown = (event) => this.#startDrag(event);
    this.#element.onclick = (event) => event.stopPropagation();
  }

  /** Cover the frame of `video`, as its sibling. Call it again if the element is replaced. */
  attach(video) {
    if (video !== this.#video) {
      this.#video = video;
      this.#resizeObserver.disconnect();
      this.#resizeObserver.observe(video);
      video.addEventListener('resize', () => this.#fitToFrame());
    }
    video.after(this.#element);
    this.#fitToFrame();
  }

  setRegions(regions) {
    this.#regions = regions.map((region) => ({ ...region }));
    this.#render();
  }

  /** Emphasise the region called `name`, or none if it is null. */
  setHighlighted(name) {
    this.#highlightedName = name;
    for (const [index, box] of [...this.#element.children].entries()) {
      box.classList.toggle('highlighted', this.#regions[index].name === name);
    }
  }

  /** While drawing is off, the pointer reaches the player. */
  setDrawing(isDrawing) {
    this.#isDrawing = isDrawing;
    this.#element.classList.toggle('drawing', isDrawing);
    this.#render();
  }

  #fitToFrame() {
    const { videoWidth, videoHeight, offsetLeft, offsetTop, offsetWidth, offsetHeight } = this.#video;
    this.#element.hidden = !videoWidth;
    if (!videoWidth) return;
    const maxScale = getComputedStyle(this.#video).objectFit === 'scale-down' ? 1 : Infinity;
    const scale = Math.min(offsetWidth / videoWidth, offsetHeight / videoHeight, maxScale);
    const [width, height] = [scale * videoWidth, scale * videoHeight];
    const [left, top] = [offsetLeft + (offsetWidth - width) / 2, offsetTop + (offsetHeight - height) / 2];
    this.#element.style.cssText = `left:${left}px;top:${top}px;width:${width}px;height:${height}px`;
  }

  #render() {
    this.#element.replaceChildren(...this.#regions.map((region) => this.#createBox(region)));
    this.setHighlighted(this.#highlightedName);
  }

  #createBox(region) {
    const box = createElement('div', { className: 'region' });
    positionBox(box, region);
    if (!this.#isDrawing) {
      box.append(createElement('span', { className: 'region-name' }, region.name));
      return box;
    }
    const nameInput = createElement('input', {
      className: 'region-name',
      value: region.name,
      'aria-label': 'Region name',
      onkeydown: (event) => {
        event.stopPropagation();
        if (event.key === 'Enter') nameInput.blur();
      },
      onchange: () => {
        nameInput.value = region.name = nameInput.value.trim() || region.name;
        this.#notify();
      },
    });
    const deleteButton = createElement('button', {
      type: 'button',
      className: 'region-delete',
      textContent: '×',
      'aria-label': 'Delete the region',
      onclick: () => {
        this.setRegions(this.#regions.filter((other) => other !== region));
        this.#notify();
      },
    });
    box.append(nameInput, deleteButton, createElement('i', { className: 'region-handle' }));
    return box;
  }

  #notify() {
    this.#onChange(this.#regions.map((region) => ({ ...region })));
  }

  #getPoint({ clientX, clientY }) {
    const { left, top, width, height } = this.#element.getBoundingClientRect();
    return { x: roundFraction(clamp((clientX - left) / width)), y: roundFraction(clamp((clientY - top) / height)) };
  }

  #createName() {
    let number = 1;
    while (this.#regions.some(({ name }) => name.toLowerCase() === `region ${number}`)) number += 1;
    return `region ${number}`;
  }

  /** Dragging a box moves it, dragging its handle resizes it, and dragging elsewhere draws a new one. */
  #startDrag(event) {
    if (event.button || !event.isPrimary || event.target.closest('input, button')) return;
    event.preventDefault();
    document.activeElement?.blur(); // Commits a name that is being typed.
    const origin = this.#getPoint(event);
    const existingBox = event.target.closest('.region');
    const isMoving = event.target === existingBox;
    const original = existingBox
      ? this.#regions[[...this.#element.children].indexOf(existingBox)]
      : { name: this.#createName(), ...spanRectangle(origin, origin) };
    const box = existingBox ?? this.#element.appendChild(this.#createBox(original));
    const getRectangle = (point) =>
      isMoving
        ? {
            ...original,
            x: roundFraction(clamp(original.x + point.x - origin.x, 1 - original.width)),
            y: roundFraction(clamp(original.y + point.y - origin.y, 1 - original.height)),
          }
        : spanRectangle(original, point);

    let rectangle = original;
    this.#element.setPointerCapture(event.pointerId);
    this.#element.onpointermove = (move) => positionBox(box, (rectangle = getRectangle(this.#getPoint(move))));
    this.#element.onpointerup = this.#element.onpointercancel = ({ type }) => {
      this.#element.onpointermove = this.#element.onpointerup = this.#element.onpointercancel = null;
      const isLargeEnough = Math.min(rectangle.width, rectangle.height) >= MIN_SIDE;
      if (type === 'pointercancel' || rectangle === original || !isLargeEnough) return this.#render();
      Object.assign(original, rectangle);
      if (!existingBox) {
        this.#regions.push(original);
        box.querySelector('input').focus();
        box.querySelector('input').select();
      }
      this.#notify();
    };
  }
}

function positionBox(box, { x, y, width, height }) {
  box.style.cssText = `left:${100 * x}%;top:${100 * y}%;width:${100 * width}%;height:${100 * height}%`;
}
