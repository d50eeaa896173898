// What the Node.js clients share: their command line and their output. See ../README.md.
export const headers = process.env.TOKEN ? { Authorization: `Bearer ${process.env.TOKEN}` } : {};

export async function run(ask) {
  // ADK logs to standard output, so that goes to standard error from here on.
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = process.stderr.write.bind(process.stderr);
  const report = (outcome) => write(`${JSON.stringify(outcome)}\n`);

  const [text, ...cardUrls] = process.argv.slice(2);
  for (const cardUrl of cardUrls) {
    try {
      report({ text: await ask(cardUrl, text) });
    } catch (error) {
      report({ error: String(error) });
    }
  }
}
