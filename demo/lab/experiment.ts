import { IsIn, IsInt, IsNumber, Max, Min } from 'class-validator';
import { STRATEGIES, type Strategy, type Trial } from '../comparison/strategy.js';

export class TrialDto implements Trial {
  @IsIn(STRATEGIES)
  strategy!: Strategy;

  @IsInt()
  @Min(1000)
  @Max(30_000)
  ttl!: number;

  @IsNumber()
  @Min(0)
  @Max(5)
  beta!: number;

  @IsNumber()
  @Min(0)
  @Max(0.9)
  jitter!: number;
}

export const ACTIONS = ['burst', 'flush-redis', 'kill-replica', 'stop-redis', 'start-redis'] as const;
export type Action = (typeof ACTIONS)[number];

/** What the lab's page watches and controls. live-experiment.mjs implements it, since it owns the processes. */
export abstract class Experiment {
  /** All that the page shows, with the samples since `time`; only `starting` until the site is up. */
  abstract state(time: number): object;
  abstract configure(trial: Trial): void;
  /** The actions that make sense just now. */
  abstract possibleActions(): Action[];
  abstract act(action: Action): void;
}
