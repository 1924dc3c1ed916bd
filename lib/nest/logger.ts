import { Logger } from '@nestjs/common';

export const LOG_CONTEXT = 'Stampede';

export const logger = new Logger(LOG_CONTEXT);
