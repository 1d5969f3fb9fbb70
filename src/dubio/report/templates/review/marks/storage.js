// The browser's storage, which may be full, forbidden, or hold what another page wrote.

const markStorage = {
  keys() {
    try {
      return Object.keys(localStorage);
    } catch {
      return [];
    }
  },

  text(key) {
    try {
      return localStorage.getItem(key);
    } catch {
      return null;
    }
  },

  get(key) {
    try {
      return JSON.parse(this.text(key));
    } catch {
      return null;
    }
  },

  // Returns whether it worked. Null removes the item.
  set(key, value) {
    try {
      if (value === null) localStorage.removeItem(key);
      else localStorage.setItem(key, JSON.stringify(value));
      return true;
    } catch {
      return false;
    }
  },
};
