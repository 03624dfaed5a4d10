// What a diagnosis has found in one trial, in sentences. `moment` is that of cases.py.

// A shorter time from the moment to its first sign is not worth a mention.
const LEAST_LEAD_S = 0.05;

// `when` is the phase in which it was lost. `kinds` says what each kind of failure without a moment is.
function momentSentences(moment, when, kinds) {
  const sentences = moment.lostBetween ? lossSentences(moment, when) : noLossSentences(moment, kinds);
  sentences.push(rescueSentence(moment));
  if (moment.repeats === false) sentences.push("Under the trial's own seed, the policy acted otherwise than it had.");
  return sentences.filter(Boolean);
}

function lossSentences({ lostBetween, hz, sign, before, after, branch }, when) {
  const [first, last] = lostBetween;
  const seconds = `${(first / hz).toFixed(2)} to ${(last / hz).toFixed(2)} s`;
  const lead = sign.lead >= LEAST_LEAD_S ? `, ${sign.lead.toFixed(1)} s before ${sign.event}` : "";
  return [
    `Lost between steps ${first} and ${last} (${seconds}), ${when}${lead}.`,
    before && `Up to step ${first}, ${before.successes} of ${before.n} branches succeed.`,
    after && `From step ${last} on, ${after.successes} of ${after.n} succeed.`,
    !branch && "No successful branch was kept.",
  ];
}

function noLossSentences({ kind, reason, probes }, kinds) {
  const fromStart = probes.find(([step]) => step === 0);
  return [`${kinds[kind]}.`, reason, fromStart && `From step 0, ${fromStart[1]} of ${fromStart[2]} branches succeed.`];
}

function rescueSentence({ takeovers, rescuedUntil, isRecoverable }) {
  if (!takeovers.length) return null;
  if (rescuedUntil === null) return "The oracle fails wherever it takes over, even at the start.";

  const rescue = `With a new time limit, the oracle still wins from step ${rescuedUntil}`;
  if (isRecoverable === null) return `${rescue}.`;
  if (isRecoverable) return `${rescue}, so the trial was not beyond rescue.`;
  return `${rescue}, but not after the moment.`;
}
