/*
 * vmm-resolve: looks up names as any program on the host would. It is a process of its own because
 * that blocks, and a supervisor can have no threads. It gets only names that a rule allows.
 */
#include "resolver.h"

#include <arpa/nameser.h>
#include <netdb.h>
#include <pthread.h>
#include <resolv.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "confine.h"
#include "fd.h"
#include "helper.h"
#include "message.h"

#define MAX_THREADS 32

struct job {
	struct resolver_question question;
	int socket;
};

static sem_t room;

/* The families take turns, so that one which is broken does not use up every attempt. */
static void gather(struct addrinfo *list, struct resolution *found)
{
	struct addrinfo *next[2] = { list, list };

	for (int turn = 0; (next[0] || next[1]) && found->count < ARRAY_LEN(found->addresses);
	     turn = !turn) {
		while (next[turn] && (next[turn]->ai_family != list->ai_family) != turn)
			next[turn] = next[turn]->ai_next;
		if (!next[turn])
			continue;
		found->count +=
			address_from_socket(next[turn]->ai_addr, &found->addresses[found->count]);
		next[turn] = next[turn]->ai_next;
	}
}

static void find_addresses(const struct resolver_question *question)
{
	struct resolver_answer answer = { 0 };
	struct addrinfo *list;
	int result = getaddrinfo(question->name, NULL,
				 &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &list);

	if (result == 0) {
		gather(list, &answer.found);
		freeaddrinfo(list);
	} else if (result != EAI_NODATA) {
		answer.found.code = result == EAI_NONAME ? ns_r_nxdomain : ns_r_servfail;
	}
	memcpy(answer.name, question->name, sizeof(answer.name));
	message_send(HELPER_CLIENT_FD, &answer, sizeof(answer), NULL, 0);
}

/* The query is made anew. The response is not read here, but by the stack in its jail. */
static void find_records(const struct resolver_question *question, int socket)
{
	uint8_t query[NS_PACKETSZ], response[NS_MAXMSG];
	int size = res_mkquery(ns_o_query, question->name, ns_c_in, question->type, NULL, 0, NULL,
			       query, sizeof(query));

	if (size > 0 && (size = res_send(query, size, response, sizeof(response))) > 0)
		message_send(socket, response, MIN((size_t)size, sizeof(response)), NULL, 0);
}

static void *run_job(void *context)
{
	AUTO_FREE struct job *job = context;

	if (job->question.type)
		find_records(&job->question, job->socket);
	else
		find_addresses(&job->question);
	fd_close(&job->socket);
	sem_post(&room);
	return NULL;
}

int main(void)
{
	struct job *job;
	pthread_t thread;

	helper_begin((const struct request_type *[]){ &resolver_request_type, NULL });
	confine(CONFINE_READ_ONLY);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sem_init(&room, false, MAX_THREADS);
	while ((job = malloc(sizeof(*job))) &&
	       message_receive(HELPER_CLIENT_FD, &job->question, sizeof(job->question),
			       &job->socket, 1) > 0) {
		TEMP_FAILURE_RETRY(sem_wait(&room));
		if (pthread_create(&thread, NULL, run_job, job) == 0)
			pthread_detach(thread);
		else
			run_job(job);
	}
	_exit(EXIT_SUCCESS);
}
