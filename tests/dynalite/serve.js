// Starts dynalite on a free loopback port, prints the port, and ends when standard input closes.
const server = require("dynalite")({ createTableMs: 0, deleteTableMs: 0, updateTableMs: 0 });
const [handle] = server.listeners("request");
const latencyMs = Number(process.argv[2] || 0);
if (latencyMs) {
  server.removeListener("request", handle);
  server.on("request", (request, response) => setTimeout(handle, latencyMs, request, response));
}
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.on("end", () => process.exit()).resume();
