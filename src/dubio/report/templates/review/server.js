// The line to `dubio serve`. In the single file there is none, and `server` is null.

const server = data.served && {
  token: new URLSearchParams(location.search).get("token"),

  // Gives the response, or throws an error whose message is fit to show.
  async ask(path, { json, signal } = {}) {
    const headers = { Authorization: `Bearer ${this.token}`, "Dubio-Edition": data.served };
    const sending = json && { method: "POST", body: JSON.stringify(json) };
    const response = await fetch(path, { headers, signal, ...sending }).catch((error) => {
      throw signal?.aborted ? error : new Error("The server does not answer. Start dubio serve again, and open the address that it prints.");
    });
    if (!response.ok) throw new Error(await response.text());
    return response;
  },

  // `show` takes a sheet's pictures, and says whether all have come.
  async fillSheet(name, show) {
    const [remark, drawing] = [byId(`${name}-absent`), "Drawing the pictures…"];
    if (remark.textContent === drawing) return;
    remark.textContent = drawing;
    try {
      const answer = await (await this.ask(`sheets/${name}`)).json();
      remark.textContent = show(answer) ? "" : answer.whyAbsent;
    } catch (error) {
      remark.textContent = error.message;
    }
  },
};
