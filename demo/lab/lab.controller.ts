import { Body, ConflictException, Controller, Get, HttpCode, Param, ParseIntPipe, Post, Query } from '@nestjs/common';
import { IsIn } from 'class-validator';
import { type Action, ACTIONS, Experiment, TrialDto } from './experiment.js';

class ActionParams {
  @IsIn(ACTIONS)
  action!: Action;
}

@Controller()
export class LabController {
  constructor(private readonly experiment: Experiment) {}

  /** Polled, not streamed: a browser opens six connections to a host, and six tabs' streams would hold them all. */
  @Get('state')
  state(@Query('since', ParseIntPipe) since: number): object {
    return this.experiment.state(since);
  }

  @Post('trial')
  @HttpCode(202)
  configure(@Body() trial: TrialDto): void {
    this.experiment.configure(trial);
  }

  @Post('actions/:action')
  @HttpCode(202)
  act(@Param() { action }: ActionParams): void {
    if (!this.experiment.possibleActions().includes(action)) {
      throw new ConflictException(`"${action}" is not possible just now.`);
    }
    this.experiment.act(action);
  }
}
