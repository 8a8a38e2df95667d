// Reads what packing.py wrote.

const [FIRST_LETTER, BASE] = ["(".charCodeAt(0), 85];

function inflated(text) {
  const letters = text.slice(1).replaceAll("~", "<");
  const words = new Uint32Array(letters.length / 5);
  for (let i = 0; i < words.length; i++)
    for (let place = 4; place >= 0; place--) words[i] = words[i] * BASE + letters.charCodeAt(5 * i + place) - FIRST_LETTER;
  const bytes = new Uint8Array(words.buffer, 0, words.byteLength - Number(text[0]));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

async function unpackedWords(text) {
  const bytes = new Uint8Array(await inflated(text).arrayBuffer());
  const [joined, count] = [new Uint8Array(bytes.length), bytes.length / 8];
  for (let place = 0; place < 8; place++) for (let i = 0; i < count; i++) joined[8 * i + place] = bytes[count * place + i];
  return new BigUint64Array(joined.buffer);
}

async function unpackedJson(text, decimals) {
  const digits = (await unpackedWords(decimals)).values();
  const decimal = (code) => {
    const places = code.charCodeAt(0);
    const whole = String(digits.next().value).padStart(places + 1, "0");
    return `${whole.slice(0, -places)}.${whole.slice(-places)}`;
  };
  return JSON.parse((await inflated(text).text()).replace(/[\x01-\x08]/g, decimal));
}
