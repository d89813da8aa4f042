import { defineConfig } from 'cdk8s-derive';
import { database } from '../database/database';
import { app } from './app';
import { team } from './team';

export default defineConfig({ generators: [team, app, database] });
