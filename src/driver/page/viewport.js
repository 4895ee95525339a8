// Pans and zooms the drawing. Panning is the browser's own scrolling, which dragging also moves.

const MARGIN = 24;
const ZOOM = {
  least: 0.02,
  readable: 0.7,
  most: 2,
  step: 1.25
};

class Viewport {
  #frame = byId('viewport');
  #drawing;
  #scale = 1;
  #isGrabbed = false;

  constructor(drawing) {
    this.#drawing = drawing;
    byId('extent').append(placed(drawing.element, {...drawing, x: 0, y: 0}));
    byId('zoom-in').onclick = () => this.#zoom(this.#scale * ZOOM.step);
    byId('zoom-out').onclick = () => this.#zoom(this.#scale / ZOOM.step);
    byId('zoom-fit').onclick = () => this.#zoom(this.#fittingScale());
    this.#frame.addEventListener('wheel', (event) => this.#wheel(event), {passive: false});
    this.#frame.onpointerdown = ({target, offsetX, offsetY}) => {
      const {clientWidth, clientHeight} = this.#frame;
      const isOnScrollBar =
          target === this.#frame && (offsetX > clientWidth || offsetY > clientHeight);
      this.#isGrabbed = !isOnScrollBar;
    };
    addEventListener('pointerup', () => this.#isGrabbed = false);
    this.#frame.onpointermove = (event) => this.#drag(event);
    // It has no size until it is shown.
    const observer = new ResizeObserver(() => {
      if (this.#frame.clientWidth === 0) return;
      observer.disconnect();
      this.#start();
    });
    observer.observe(this.#frame);
  }

  /** Brings an element to the middle, unless it can be seen and read. */
  reveal(element) {
    const isReadable = this.#scale >= ZOOM.readable;
    if (!isReadable) this.#zoom(ZOOM.readable);
    const frame = this.#frame.getBoundingClientRect();
    const {left, right, top, bottom, width, height} = element.getBoundingClientRect();
    if (isReadable && left >= frame.left && right <= frame.right && top >= frame.top &&
        bottom <= frame.bottom)
      return;
    this.#frame.scrollBy(
        left - frame.left - Math.max(MARGIN, (frame.width - width) / 2),
        top - frame.top - Math.max(MARGIN, (frame.height - height) / 2));
  }

  #start() {
    this.#zoom(Math.max(ZOOM.readable, Math.min(1, this.#scaleFor('width', 'clientWidth'))));
    this.#frame.scrollTo(
        MARGIN + this.#drawing.startX * this.#scale - this.#frame.clientWidth / 2, 0);
  }

  #scaleFor(side, room) {
    return (this.#frame[room] - 2 * MARGIN) / this.#drawing[side];
  }

  #fittingScale() {
    return Math.min(
        1, this.#scaleFor('width', 'clientWidth'), this.#scaleFor('height', 'clientHeight'));
  }

  /** The point under `at`, by default the middle, stays where it is. */
  #zoom(wanted, at) {
    const frame = this.#frame.getBoundingClientRect();
    const {clientX, clientY} =
        at ?? {clientX: frame.x + frame.width / 2, clientY: frame.y + frame.height / 2};
    const {element, width, height} = this.#drawing;
    const before = element.getBoundingClientRect();
    const scale = Math.min(ZOOM.most, Math.max(ZOOM.least, wanted));
    styled(element, {transform: `scale(${scale})`});
    styled(byId('extent'), {width: `${width * scale}px`, height: `${height * scale}px`});
    const after = element.getBoundingClientRect();
    const growth = scale / this.#scale;
    this.#frame.scrollBy(
        after.x + (clientX - before.x) * growth - clientX,
        after.y + (clientY - before.y) * growth - clientY);
    this.#scale = scale;
  }

  #wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const turn = Math.max(-1, Math.min(1, event.deltaY / 30));
    this.#zoom(this.#scale * ZOOM.step ** -turn, event);
  }

  #drag(event) {
    if (!this.#isGrabbed || event.pointerType !== 'mouse' || event.buttons !== 1) return;
    // A hand that trembles on a button still means a click.
    const isPanning = this.#frame.hasPointerCapture(event.pointerId);
    if (!isPanning && Math.hypot(event.movementX, event.movementY) < 3) return;
    this.#frame.setPointerCapture(event.pointerId);
    this.#frame.scrollBy(-event.movementX, -event.movementY);
  }
}
