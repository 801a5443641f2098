// Names come from configurations and badges, so everything reaches the page as a text node.

const POLL_MS = 1000, PATIENCE_MS = 8000, FEW_BADGES = 4;
const byId = (id) => document.getElementById(id);
let report, answeredAt, showAll = false;

function make(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

const small = (...children) => make("small", "", ...children);
const percent = (share, digits = 0) => (share === null ? "–" : `${(share * 100).toFixed(digits)}%`);
const withUnit = (value, unit) => (value === null ? "–" : `${value}${unit}`);

function duration(seconds) {
  const minutes = Math.floor(seconds / 60);
  if (!minutes) return `${Math.floor(seconds)} s`;
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

function partCard({ name, level, state, detail }) {
  return make("div", `part ${level}`, small(name), make("strong", "", state), small(detail));
}

function badgeRow(badge) {
  const figure = (label, about, ...children) => {
    const cell = make("td", badge.problems.find((problem) => problem.about === about)?.level, ...children);
    cell.dataset.label = label;
    return cell;
  };
  const problems = badge.problems.map(({ level, text, remedy }) =>
    make("span", `problem ${level}`, make("strong", "", text), small(remedy)));
  const { streams } = badge;
  const stream = streams.find((one) => one.off_rate) ?? streams.find((one) => one.kind !== "voice") ?? streams[0];
  const rate = stream?.true_hz == null ? "–" : `${Number(stream.true_hz.toPrecision(stream.true_hz < 1000 ? 3 : 5))} Hz`;
  return make("tr", "",
    make("td", "", make("bdi", "", badge.wearer), small(badge.link)),
    make("td", "", ...(problems.length ? problems : [make("strong", "ok", "fine")])),
    figure("Battery", "battery", withUnit(badge.battery, "%")),
    figure("Loss", "loss", percent(badge.loss, 1)),
    figure("True rate", "rate", rate),
    figure("Clock error", "clock", withUnit(badge.clock_error_ms, " ms")));
}

function lane({ wearer, speaking, spans, intentions, share, talked_s }) {
  const width = (seconds) => `${(100 * seconds) / report.span_s}%`;
  const track = make("div", "track");
  for (const [start_s, end_s, spoke] of spans) {
    const span = track.appendChild(make("i", spoke ? "speech" : "gap"));
    Object.assign(span.style, { left: width(report.span_s + start_s), width: width(end_s - start_s) });
  }
  for (const [time_s, outcome] of intentions) {
    track.appendChild(make("b", outcome)).style.left = width(report.span_s + time_s);
  }
  const bar = make("span", "share", percent(share));
  bar.style.setProperty("--share", percent(share ?? 0));
  bar.title = `${duration(talked_s)} of speech`;
  return make("div", speaking ? "lane now" : "lane", make("bdi", "name", wearer), track, bar);
}

function groupCard({ group, wearers }) {
  const axis = small(make("span", "", `−${report.span_s} s`), make("span", "", "now"));
  const heading = make("div", "lane", make("h3", "", group), axis, small(make("span"), "share"));
  return make("div", "group", heading, ...wearers.map(lane));
}

function draw() {
  const { badges } = report, ailing = badges.filter((badge) => badge.problems.length).length;
  const few = Math.max(ailing, FEW_BADGES);
  document.title = `${ailing ? `(${ailing}) ` : ""}${report.hub} · turncue`;
  byId("hub").textContent = report.hub;
  byId("about").textContent = [
    `turncue ${report.version}`,
    `up ${duration(report.uptime_s)}`,
    ...(report.simulated ? ["simulated signals"] : []),
    report.models.join(", ") || "no model",
  ].join(" · ");
  byId("parts").replaceChildren(...report.parts.map(partCard));
  byId("badges").replaceChildren(...badges.slice(0, showAll ? undefined : few).map(badgeRow));
  byId("more").hidden = badges.length <= few;
  byId("more").textContent = showAll ? "Show fewer" : `Show the other ${badges.length - few}, which are fine`;
  byId("groups").replaceChildren(...report.groups.map(groupCard));
}

async function poll() {
  try {
    // The page's own address may hold a password, which fetch refuses.
    const address = new URL("status.json", location.origin + location.pathname);
    const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!response.ok) throw new Error(await response.text());
    report = await response.json();
    answeredAt = new Date();
    byId("contact").hidden = true;
    draw();
  } catch (error) {
    const cause = error.name === "Error" ? error.message.trim() : "The hub cannot be reached.";
    byId("contact").textContent = cause + (answeredAt ? ` What you see is from ${answeredAt.toLocaleTimeString()}.` : "");
    byId("contact").hidden = false;
  }
}

byId("more").onclick = () => { showAll = !showAll; draw(); };
for (;;) {
  if (!document.hidden) await poll();
  await new Promise((wake) => setTimeout(wake, POLL_MS));
}
