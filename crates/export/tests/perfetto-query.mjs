// Usage: node perfetto-query.mjs UI_DIR TRACE SQL...   Prints one JSON array of rows per query.
// Runs the Perfetto UI's engine worker under Node and speaks its protobuf RPC.
import fs from 'node:fs';
import path from 'node:path';
import vm from 'node:vm';
const [dir, trace, ...queries] = process.argv.slice(2);

class XMLHttpRequest { // The worker loads its wasm synchronously; serve it from disk.
  open(_, url) { this.file = path.join(dir, path.basename(url)); }
  send() { this.status = 200; this.response = new Uint8Array(fs.readFileSync(this.file)).buffer; }
}
const log = console.log;
console.log = console.warn = (...a) => process.env.TP_VERBOSE && console.error(...a);
Object.assign(globalThis, { self: globalThis, XMLHttpRequest, WorkerGlobalScope: class {},
  importScripts() {}, location: { href: 'file:///engine_bundle.js' } });
const bundle = fs.readFileSync(path.join(dir, 'engine_bundle.js'), 'utf8');
vm.runInThisContext(`(process => {${bundle}\n})`)(undefined);
await new Promise(setImmediate);
const replies = [];
const port = { postMessage: b => replies.push(Buffer.from(b)) };
self.onmessage({ data: port });

const varint = n => n < 128 ? [n] : [n & 127 | 128, ...varint(n >>> 7)];
const len = (id, b) => Buffer.concat([Buffer.from([...varint(id << 3 | 2), ...varint(b.length)]), b]);
function reader(b) {
  let i = 0;
  return { more: () => i < b.length, take: n => b.subarray(i, i += n),
    varint() { let v = 0n, s = 0n, c; do { c = b[i++]; v |= BigInt(c & 127) << s; s += 7n; } while (c & 128); return v; } };
}
function fields(b, id) {
  const r = reader(b), out = [];
  while (r.more()) {
    const k = Number(r.varint()), w = k & 7;
    const v = w === 0 ? r.varint() : r.take(w === 2 ? Number(r.varint()) : w === 1 ? 8 : 4);
    if (k >> 3 === id) out.push(v);
  }
  return out;
}
let seq = 0;
function rpc(method, args, resultId, errorId) {
  port.onmessage({ data: len(1, Buffer.concat([Buffer.from([8, ...varint(seq++), 16, method]), args])) });
  const results = fields(Buffer.concat(replies.splice(0)), 1).flatMap(m => fields(m, resultId));
  for (const e of results.flatMap(r => fields(r, errorId))) if (e.length) { console.error(String(e)); process.exit(1); }
  return results;
}
const bytes = fs.readFileSync(trace), CHUNK = 1 << 24;
for (let i = 0; i < bytes.length; i += CHUNK) rpc(1, len(101, bytes.subarray(i, i + CHUNK)), 201, 2);
rpc(2, Buffer.alloc(0), 212, 1);
for (const sql of queries) {
  const results = rpc(3, len(103, len(1, Buffer.from(sql))), 203, 2);
  const columns = fields(results[0], 1).map(String), cells = [], rows = [];
  for (const batch of results.flatMap(r => fields(r, 3))) {
    const get = id => Buffer.concat(fields(batch, id));
    const ints = reader(get(2)), floats = reader(get(3)), strings = String(get(5)).split('\0').values();
    for (const t of get(1)) {
      if (t === 2) { const v = BigInt.asIntN(64, ints.varint()); cells.push(Number.isSafeInteger(Number(v)) ? Number(v) : String(v)); }
      else cells.push(t === 3 ? floats.take(8).readDoubleLE() : t === 4 ? strings.next().value : null);
    }
  }
  for (let i = 0; i < cells.length; i += columns.length) rows.push(Object.fromEntries(columns.map((c, j) => [c, cells[i + j]])));
  log(JSON.stringify(rows));
}
