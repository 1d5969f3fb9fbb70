// The viewer's requests. Leaving a case cancels its own, and the server then stops reading it.

// In milliseconds. Cases that are passed faster than this, as by a held key, are not asked for.
const SETTLING = 120;

const line = {
  controller: new AbortController(),
  turnedAt: -Infinity,
  // The case that is being prepared.
  ahead: null,

  // Waits until the case is worth asking for, and gives the signal that ends its requests.
  async turnTo(index) {
    this.controller.abort();
    if (this.ahead?.index !== index) this.prepare(null);
    const { signal } = (this.controller = new AbortController());
    const isHurried = performance.now() - this.turnedAt < SETTLING;
    this.turnedAt = performance.now();
    if (isHurried) await new Promise((resolve) => setTimeout(resolve, SETTLING));
    return signal;
  },

  async ask(index, end, query, signal, read) {
    const response = await server.ask(`/cases/${index}${end}?${new URLSearchParams(query)}`, { signal });
    const content = await read(response);
    signal.throwIfAborted();
    return content;
  },

  json(index, end, query = {}, signal = this.controller.signal) {
    return this.ask(index, end, query, signal, (response) => response.json());
  },

  bytes(index, end, query) {
    return this.ask(index, end, query, this.controller.signal, (response) => response.arrayBuffer());
  },

  prepare(index) {
    if (this.ahead?.index === index) return;
    this.ahead?.controller.abort();
    this.ahead = index === null ? null : { index, controller: new AbortController() };
    // Whatever is wrong with it is said when it is opened.
    if (this.ahead) this.json(index, "/check", {}, this.ahead.controller.signal).catch(() => {});
  },
};
