// Speaking to the server, and the page's own address.

async function send(path, method, body) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The viewer does not answer. Start `gazelab view` again.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  const text = error ?? `The viewer could not answer (${response.status}). See its terminal.`;
  throw Object.assign(new Error(text), { status: response.status });
}

export async function get(name, query = {}) {
  return (await send(`api/${name}?${new URLSearchParams(query)}`, "GET")).json();
}

export async function post(name, body = {}, method = "POST") {
  return (await send(`api/${name}`, method, body)).json();
}

export async function getFigure(asked) {
  return (await send("figure", "POST", asked)).blob();
}

/** An object of columns as an array of rows. */
export function rowsOf(columns) {
  const names = Object.keys(columns);
  return (columns[names[0]] ?? []).map((_, n) =>
    Object.fromEntries(names.map((name) => [name, columns[name][n]]))
  );
}

export function floatsOf(base64) {
  const text = atob(base64.replaceAll("-", "+").replaceAll("_", "/"));
  const bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return new Float32Array(bytes.buffer);
}

/** The view's name and its parameters, from "#view?name=value". */
export function here() {
  const [view, query] = location.hash.slice(1).split("?");
  return { view, ...Object.fromEntries(new URLSearchParams(query)) };
}

/** The address of a view. The filter and the order go along, unless `parameters` name them. */
export function address({ view, ...parameters }) {
  const { filter, sort } = here();
  const given = Object.entries({ filter, sort, ...parameters });
  const query = new URLSearchParams(given.filter(([, value]) => value != null && value !== ""));
  return `#${view}${query.size ? "?" : ""}${query}`;
}

export function go(changes) {
  location.hash = address({ ...here(), ...changes });
}

/** Change the address without showing the view anew. */
export function remember(changes) {
  history.replaceState(null, "", address({ ...here(), ...changes }));
}

export function refresh() {
  dispatchEvent(new Event("hashchange"));
}
