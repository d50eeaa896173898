// A card's skills become typed functions and hooks. `a2ax codegen --lang ts --hooks` writes the same module.

import { type a2a, Fleet, generateSkillModule, sendSkill, SKILL_KEY } from '@a2ax/client';
import { MockAgent } from '@a2ax/client/testing';

const skills = [{ id: 'book-train', name: 'Book a train', description: 'Books one seat.', tags: ['travel'] }];
const travel = await MockAgent.create({ card: { skills } });
const fleet = await Fleet.create({ agents: { travel: travel.agent } });

const source = await generateSkillModule(await fleet.card('travel'), { hooks: true });
console.log(source.match(/(?<=export function )\w+/g)?.join(', '));

// This is the call that the generated `sendBookTrain` makes.
const sent = await sendSkill(fleet, 'travel', 'book-train', 'Porto to Faro');
console.log(await sent.answer());
const message = travel.calls[0]?.params.message as a2a.Message;
console.log(`${SKILL_KEY}: ${message.metadata?.[SKILL_KEY]}`);

// Prints:
// sendBookTrain, useBookTrain
// echo: Porto to Faro
// a2aq/skillId: book-train
