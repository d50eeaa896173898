-- Finds an agent's unfinished tasks without going through its finished ones, or through other agents' tasks.
CREATE INDEX sent_unfinished_by_agent ON sent (agent, number) WHERE NOT finished;
