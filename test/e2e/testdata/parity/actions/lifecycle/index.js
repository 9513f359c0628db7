const { appendFileSync } = require("fs");
const { env } = process;

const stage = Number(env.STATE_stage ?? 0);
appendFileSync(env.GITHUB_STATE, `stage=${stage + 1}\n`);
console.log(stage, JSON.stringify(env.INPUT_TEXT), process.cwd(), __dirname, process.execPath);
if (stage === 1) {
  appendFileSync(env.GITHUB_OUTPUT, `length=${env.INPUT_TEXT.length}\n`);
  if (env.INPUT_FAIL) {
    console.log("::error::as requested");
    process.exitCode = 1;
  }
}
